import { existsSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { isLocked, tryLock } from '../../src/system/lock.js';
import { builtFile } from '../../src/system/paths.js';
import { eventually, start } from '../support/cli.js';
import { scratchFolder } from '../support/files.js';

const newPath = () => join(scratchFolder(), 'a.lock');

test('a lock has one holder until it is released', async () => {
  const path = newPath();
  expect(await isLocked(path)).toBe(false);
  const first = tryLock(path);
  expect([tryLock(path), await isLocked(path)]).toEqual([null, true]);
  first.release();
  const second = tryLock(path);
  first.release(); // The descriptor's number is now the second lock's.
  expect(await isLocked(path)).toBe(true);
  second.release();
  expect(await Promise.all(Array.from({ length: 10 }, () => isLocked(path)))).not.toContain(true);
});

test("kill -9 frees another process's lock", async () => {
  const path = newPath();
  const script = `import(process.argv[1]).then(({ tryLock }) => console.log(!!tryLock(process.argv[2])));
    setTimeout(() => {}, 60_000);`;
  const holder = start(process.execPath, ['-e', script, builtFile('system/lock.js'), path]);
  await eventually(() => holder.output.stdout.includes('true'));
  expect(tryLock(path)).toBeNull();
  holder.child.kill('SIGKILL');
  await holder.ended;
  expect(await isLocked(path)).toBe(false);
});

test('a lock for every account can be opened by all, whatever the umask', () => {
  const path = newPath();
  const umask = process.umask(0o077);
  tryLock(path, { everyAccount: true }).release();
  process.umask(umask);
  expect(statSync(path).mode & 0o777).toBe(0o444);
});

test.each([true, false])('a link is not followed (everyAccount: %s)', (everyAccount) => {
  const [path, target] = [newPath(), newPath()];
  symlinkSync(target, path);
  expect(() => tryLock(path, { everyAccount })).toThrow(/ELOOP/);
  expect(existsSync(target)).toBe(false);
});
