import { expect, test } from '@jest/globals';
import { parseSpec } from '../../src/spec/parse.js';
import { settingDifferences } from '../../src/study/name-in-use.js';

const spec = ({ folder = '/old', ...rest }) =>
  parseSpec({
    name: 'chat',
    model: { id: 'org/model', config: `${folder}/config.json` },
    engine: { kind: 'vllm' },
    trace: { path: `${folder}/trace.jsonl` },
    slo: { tpot_ms: 40 },
    ...rest,
  });

test('moved files and a seed_from that is left out are no difference', () => {
  expect(settingDifferences(spec({ seed_from: 'first' }), spec({ folder: '/new' }))).toEqual([]);
});

test('another seed_from is one, as it would not be read', () => {
  expect(settingDifferences(spec({}), spec({ seed_from: 'first' }))).toEqual([
    'seed_from: not set -> "first"',
  ]);
});
