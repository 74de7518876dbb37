// Waits beside a container for its worker to die, which closes this process's stdin.
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { sweepContainers } from './docker.js';

/** By then the supervisor has ended docker's client, which until then may still be creating the container. */
const CLIENT_GONE_MS = 2500;

await text(process.stdin);
await sweepContainers({ keepRecords: true });
await sleep(CLIENT_GONE_MS);
await sweepContainers();
