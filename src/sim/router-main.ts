// The router of a simulated engine: `--prefill URL --decode URL`, or `--server URL`, once for each worker.
import { createServer } from 'node:http';
import { parseArgs } from 'node:util';
import { messageOf } from '../support/errors.js';
import { usageError } from './flags.js';
import { BACKLOG } from './api.js';
import { die, Fatal, log } from './log.js';
import { POLICIES, Pool, routerListener } from './router.js';

const urls = { type: 'string', multiple: true, default: [] as string[] } as const;
const options = {
  host: { type: 'string', default: '127.0.0.1' },
  port: { type: 'string', default: '8000' },
  policy: { type: 'string', default: 'least_load' },
  server: urls,
  prefill: urls,
  decode: urls,
} as const;

try {
  const { host, port, policy: typed, server, prefill, decode } = parseArgs({ options }).values;
  const policy = POLICIES.find((name) => name === typed);
  if (!policy) throw new Error(`--policy: invalid choice: '${typed}' (choose from ${POLICIES.join(', ')})`);
  if (server.length + decode.length === 0) throw new Error('--server or --decode: give at least one');
  const prefills = prefill.length > 0 ? new Pool(prefill, policy) : null;
  createServer(routerListener(prefills, new Pool([...server, ...decode], policy)))
    .on('error', (error) => die(new Fatal([`OSError: ${error.message}`])))
    .listen({ host, port: Number(port), backlog: BACKLOG }, () => log(`Routing on http://${host}:${port}`));
} catch (error) {
  die(usageError(`argument ${messageOf(error)}`));
}
