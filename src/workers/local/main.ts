// The process that owns a local stack on behalf of other commands: `node main.js STORE OPTIONS_JSON`.
import { InputError, messageOf, type Problem, RedlineError } from '../../support/errors.js';
import { log } from '../../system/log.js';
import { stopSignal } from '../../system/stop-signal.js';
import { serveStack } from './serve.js';
import { StackFolder, type StackOptions } from './stack-folder.js';

/** Sent to the command that started this process, which shows it as its own error. */
export interface StartFailure {
  message: string;
  hint?: string;
  problems?: Problem[];
}

const [storeDir = '', options = ''] = process.argv.slice(2);
try {
  await serveStack(new StackFolder(storeDir), JSON.parse(options) as StackOptions, { signal: stopSignal() });
  process.exit(0);
} catch (error) {
  log.error({ err: error }, 'the local stack failed');
  const failure: StartFailure = {
    message: messageOf(error),
    hint: error instanceof RedlineError ? error.hint : undefined,
    problems: error instanceof InputError ? error.problems : undefined,
  };
  if (process.connected) process.send?.(failure, () => process.exit(1));
  else process.exit(1);
}
