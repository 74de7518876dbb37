import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { withEntry } from '../../src/recipes/changelog.js';
import { expandMatrix } from '../../src/recipes/matrix.js';
import { writeChanges } from '../../src/recipes/write.js';
import { scratchFile } from '../support/files.js';
import { example } from './helpers.js';

const source = example('srt-slurm.yaml');
const edit = { set: { 'decode.args.max_running_requests': 8 }, unset: ['prefill.env.PYTHONUNBUFFERED'] };

test('an edit of every variant is written once, and where an override would hide it', async () => {
  const [{ after, variants }] = await expandMatrix([scratchFile('a.yaml', source)], { edit });
  expect(after).toBe(
    source
      .replace('requests: 64', 'requests: 8')
      .replace('[32]', '[8,8]')
      .replace(":\n      PYTHONUNBUFFERED: '1'", ': {}'),
  );
  expect(variants[1].effects).toEqual([
    'prefill.env.PYTHONUNBUFFERED: 1 -> (not set)',
    'decode.args.max-running-requests: 32 -> 8',
  ]);
});

test('an edit of selected variants leaves the others', async () => {
  const file = scratchFile('a.yaml', source);
  const files = await expandMatrix([file], { select: ['split_cached'], edit });
  expect(files[0].variants.map(({ name }) => name)).toEqual(['split_cached']);
  await writeChanges(files);
  const [{ variants }] = await expandMatrix([file]);
  expect(
    variants.map(({ roles }) => [
      roles.decode.args['max-running-requests'],
      roles.prefill.env.PYTHONUNBUFFERED,
    ]),
  ).toEqual([
    [8, undefined],
    [32, '1'],
    [32, '1'],
  ]);
});

test.each([
  [{ select: ['split_wide'] }, 'no recipe has the key split_wide'],
  [{ edit: { set: { OMP_NUM_THREADS: 1 } } }, 'expected args.FLAG or env.NAME'],
  [{ edit: { unset: ['frontend.env.A'] } }, 'none of the selected recipes has a frontend'],
  [{ edit: { set: { 'env.A': 1 }, unset: ['env.A'] } }, 'is both set and unset'],
])('%j is refused', (options, message) =>
  expect(expandMatrix([scratchFile('a.yaml', source)], options)).rejects.toThrow(message),
);

test('nothing is written once one file has changed', async () => {
  const paths = [
    scratchFile('a.yaml', source),
    scratchFile('b.yaml', source.replace('name: split', 'name: other')),
  ];
  const files = await expandMatrix(paths, { edit });
  writeFileSync(paths[1], '# mine\n');
  await expect(writeChanges(files)).rejects.toThrow('has changed since it was read');
  expect(readFileSync(paths[0], 'utf8')).toBe(source);
});

test.each(['', '- config-keys: [a]  \n', '- config-keys: [a]', '- config-keys: [a]\n\n'])(
  'a changelog %j gains an entry once',
  (before) => {
    const entry = {
      config_keys: ['b'],
      description: ['Set "A": 1\t# now\r\n'],
      pr_link: 'https://example.com/pull/XXX',
    };
    const after = withEntry(withEntry(before, 'file', entry), 'file', entry);
    expect(after.startsWith(before)).toBe(true);
    expect(after).toMatch(/(^|[^\n]\n\n)- config-keys:\n[^\t\r]*XXX\n$/);
    expect(parse(after).slice(before ? 1 : 0)).toEqual([
      { 'config-keys': ['b'], description: entry.description, 'pr-link': entry.pr_link },
    ]);
  },
);
