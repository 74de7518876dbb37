import { Client, Connection } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import type { NativeConnectionOptions } from '@temporalio/worker';
import { messageOf, RedlineError } from '../support/errors.js';

export interface TemporalTarget {
  connectionOptions: Pick<NativeConnectionOptions, 'tls' | 'apiKey' | 'metadata'> & { address: string };
  namespace: string;
}

/** The cluster that Temporal's own variables and profiles name. Null if they name none. */
export function clusterOptions(): TemporalTarget | null {
  const { connectionOptions, namespace = 'default' } = loadClientConnectConfig();
  const { address } = connectionOptions;
  return address ? { connectionOptions: { ...connectionOptions, address }, namespace } : null;
}

export async function connect({ connectionOptions, namespace }: TemporalTarget): Promise<Client> {
  try {
    const connection = await Connection.connect({ ...connectionOptions, connectTimeout: '3s' });
    return new Client({ connection, namespace });
  } catch (error) {
    throw new RedlineError(
      `cannot reach Temporal at ${connectionOptions.address}: ${messageOf(error)}`,
      'Check TEMPORAL_ADDRESS and the TLS and API key settings, or unset it to use the local stack.',
    );
  }
}
