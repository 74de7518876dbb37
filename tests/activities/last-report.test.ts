import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { drawLastReport } from '../../src/activities/last-report.js';
import { Store } from '../../src/store/store.js';
import { storedStudy } from '../store/studies.js';

test("the last report waits for the last trial's files", async () => {
  const { dir, folder, study } = storedStudy({ withFiles: 1 });
  Object.assign(study.trials[1], { hosts: ['a.gpu'], ended_at: new Date().toISOString() });
  writeFileSync(join(folder, 'summary.json'), JSON.stringify(study));
  const awaited = [];
  const copyFiles = async (id) => {
    awaited.push(id);
    await sleep(300);
    cpSync(join(folder, 'trials/1'), join(folder, 'trials/2'), { recursive: true });
  };
  const client = {
    withDeadline: (_, calls) => calls(),
    workflow: { getHandle: (id) => ({ result: () => copyFiles(id) }) },
  };
  await drawLastReport(new Store(dir), client, 'chat');
  expect(awaited).toEqual(['chat/trial-2/files']);
  expect(readFileSync(join(folder, 'report.html'), 'utf8')).toContain('GPU power, trial 2');
});
