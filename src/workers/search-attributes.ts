import { Connection } from '@temporalio/client';
import { messageOf } from '../support/errors.js';
import { log } from '../system/log.js';
import { SEARCH_ATTRIBUTES } from '../workflows/visibility.js';
import type { TemporalTarget } from './connection.js';

/** Temporal's `IndexedValueType`. */
const INDEXED_AS = { KEYWORD: 2, DOUBLE: 4 };

/** True if the namespace has redline's search attributes. Setting one that it lacks would leave a study stuck. */
export async function ensureSearchAttributes({
  connectionOptions,
  namespace,
}: TemporalTarget): Promise<boolean> {
  const connection = Connection.lazy(connectionOptions);
  const { operatorService } = connection;
  try {
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    const missing = Object.values(SEARCH_ATTRIBUTES).filter(({ name }) => !(name in customAttributes));
    const searchAttributes = Object.fromEntries(missing.map(({ name, type }) => [name, INDEXED_AS[type]]));
    if (missing.length > 0) await operatorService.addSearchAttributes({ namespace, searchAttributes });
    return true;
  } catch (error) {
    log.warn({ reason: messageOf(error) }, 'cannot register search attributes; studies run without them');
    return false;
  } finally {
    await connection.close();
  }
}
