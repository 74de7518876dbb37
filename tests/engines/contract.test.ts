import { execFileSync } from 'node:child_process';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { launchPlans, processPlans, shellCommand } from '../../src/engines/command.js';
import {
  baselineOf,
  canonicalSpace,
  effectiveValue,
  illegalReasons,
  totalGpus,
} from '../../src/engines/config.js';
import { endpointOf } from '../../src/engines/endpoints.js';
import { adapterFor } from '../../src/engines/index.js';
import { ENGINE_KINDS } from '../../src/spec/schema.js';
import { processesOf, withKnobs } from '../../src/study/config.js';
import { BLOCK_FP8_MOE, DENSE, setting, specFor, TRAFFIC } from './fixtures.js';

describe.each(ENGINE_KINDS)('%s', (kind) => {
  const adapter = adapterFor(kind);
  const plan = (engine, plans = launchPlans) => {
    const spec = specFor(kind, engine);
    const config = baselineOf(spec);
    const endpoints = processesOf(config).map((process, at) =>
      endpointOf(adapter, process, { port: 4321 + at, sidePort: 1 }),
    );
    return plans(spec, config, { endpoints, folder: '/trial' })[0];
  };
  const valuesOf = (argv, flag) => argv.filter((_, i) => argv[i - 1] === flag);
  const addressOf = ({ argv, env }) =>
    kind === 'trtllm-dynamo'
      ? [[env.DYN_SYSTEM_HOST], [env.DYN_SYSTEM_PORT]]
      : [valuesOf(argv, '--host'), valuesOf(argv, '--port')];
  /** These take what is not a flag of theirs in a YAML file. */
  const hasOptions = kind.startsWith('trtllm');
  const withFlags = hasOptions ? () => {} : test;

  test('gives a flag one spelling, however it is typed', () => {
    for (const flag of Object.values(adapter.flags).filter((name) => !name.includes('.'))) {
      for (const typed of [flag, `--${flag}`, flag.replaceAll('-', '_'), `--${flag.replaceAll('-', '_')}`]) {
        expect(adapter.canonical(typed, 2)).toEqual([flag, 2]);
      }
    }
    expect(adapter.canonical(`--${adapter.flags.max_sequences}=8`, true)).toEqual([
      adapter.flags.max_sequences,
      8,
    ]);
    expect(adapter.canonical(adapter.flags.prefix_cache, 'false')).toEqual([
      adapter.flags.prefix_cache,
      false,
    ]);
  });

  test('leaves a canonical flag as it is', () => {
    const word = fc.constantFrom('no', 'tp', 'c', 'np', 'kvu', 'host', 'enable', 'x', 'fa', 'mmap', 'size');
    const key = fc
      .tuple(
        fc.constantFrom('', '-', '--'),
        fc.array(word, { minLength: 1, maxLength: 3 }),
        fc.constantFrom('-', '_'),
      )
      .map(([dashes, words, joint]) => dashes + words.join(joint));
    const value = fc.constantFrom(true, false, null, 0, 4, '4', '8K', 'on', 'text', [1, 2], { a: 1 });
    fc.assert(
      fc.property(key, value, (flag, typed) => {
        const once = adapter.canonical(flag, typed);
        expect(adapter.canonical(...once)).toEqual(once);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });

  test('binds loopback on the given port, unless the user says otherwise', () => {
    expect(addressOf(plan({}))).toEqual([['127.0.0.1'], ['4321']]);
    expect(addressOf(plan({ args: { host: '0.0.0.0', port: 9000 } }))).toEqual([['0.0.0.0'], ['9000']]);
    expect(addressOf(plan({ args: { host: null } }))[0]).toEqual(['127.0.0.1']);
  });

  test('passes unknown flags through', () => {
    const args = {
      'fork-size': 3,
      'fork-on': true,
      'fork-off': false,
      'fork-out': null,
      'fork-map': { a_b: [1] },
    };
    if (hasOptions) {
      const options = { fork_size: 3, fork_on: true, fork_off: false, fork_map: { a_b: [1] } };
      expect(plan({ args }).options.data).toMatchObject(options);
    } else {
      const off = kind === 'sglang' ? '' : '--no-fork-off ';
      expect(plan({ args: { ...args, '-xy': 1 } }).argv.join(' ')).toContain(
        `--fork-size 3 --fork-on ${off}--fork-map {"a_b":[1]} -xy 1`,
      );
    }
  });

  test('names the model once, also when a flag gives it', () => {
    expect(plan({}).argv.filter((word) => word === '/models/m')).toHaveLength(1);
    const { argv, args } = plan({ args: { model: '/other' } });
    expect(argv).not.toContain('/models/m');
    expect(argv.filter((word) => word === '/other')).toHaveLength(1);
    expect(adapter.servedName(args, '/models/m')).toBe('/other');
  });

  test('engine.command replaces the program and nothing else', () => {
    const rest = plan({}).argv.slice(adapter.program.length);
    expect(plan({ command: ['./run me', '-x'] }).argv).toEqual(['./run me', '-x', ...rest]);
  });

  withFlags('shows secrets by name', () => {
    const engine = {
      args: { api_key: 'flag-secret' },
      env: { HF_TOKEN: 'env-secret', MAX_TOKENS: '5', EOS_TOKEN: '</s>' },
    };
    const spec = specFor(kind, engine);
    const command = shellCommand(spec, baselineOf(spec));
    expect(JSON.stringify([plan(engine, processPlans), command])).not.toMatch(/-secret/);
    expect(command).toContain(`--api-key "$${adapter.apiKeyVariable}"`);
    expect(command).toContain('HF_TOKEN="$HF_TOKEN" MAX_TOKENS=5');
    expect(command).toContain("EOS_TOKEN='</s>'");
    expect(plan(engine).argv).toContain('flag-secret');
  });

  withFlags('a shell reads the command as the words and variables that were launched', () => {
    const show =
      'console.log(JSON.stringify([process.argv.slice(1), process.env.A, process.env.B, process.env.C]))';
    const command = [process.execPath, '-e', show, '--'];
    for (const text of [`it's "$HOME" \`id\` $(id); * ~ \\ a=b\nnext`, '', '$VLLM_API_KEY']) {
      const env = { A: text, B: { from_env: 'SOURCE' }, C: { unset: true } };
      const spec = specFor(kind, { command, args: { template: text }, env });
      const output = execFileSync('sh', ['-c', shellCommand(spec, baselineOf(spec))], {
        env: { PATH: process.env.PATH, SOURCE: 'b b', C: 'c' },
      });
      const { argv } = launchPlans(spec, baselineOf(spec))[0];
      expect(JSON.parse(String(output))).toEqual([argv.slice(command.length), text, 'b b', null]);
    }
  });

  test.each([DENSE, BLOCK_FP8_MOE, null])(
    'the default space holds the baseline and has legal moves',
    (model) => {
      const spec = specFor(kind);
      const [baseline, where] = [baselineOf(spec), setting({ model, spec })];
      const space = adapter.defaultSpace(baseline.args, where, TRAFFIC);
      expect([illegalReasons(kind, baseline, where), totalGpus(kind, baseline, where)]).toEqual([[], 1]);
      expect(adapter.tunedFlags.map((flag) => `args.${flag}`)).toEqual(
        expect.arrayContaining(Object.keys(space)),
      );
      expect(canonicalSpace(kind, space)).toEqual(space);
      expect(Object.keys(space)).toContain(`args.${adapter.flags.max_sequences}`);
      expect(Object.keys(space)).not.toContain(`args.${adapter.flags.max_context}`);
      for (const [knob, values] of Object.entries(space)) {
        expect(values).toContainEqual(effectiveValue(kind, baseline, knob, where));
        // Expert groups lie inside the tensor-parallel group.
        const from = /(ep|expert-parallel)-size/.test(knob)
          ? withKnobs(baseline, { [`args.${adapter.flags.tensor_parallel}`]: 4 })
          : baseline;
        const legal = values.filter(
          (v) => illegalReasons(kind, withKnobs(from, { [knob]: v }), where).length === 0,
        );
        expect(legal.length).toBeGreaterThan(knob === 'args.kv-unified' ? 0 : 1);
      }
    },
  );

  test.each([
    [{ [adapter.flags.max_sequences]: 'many' }, /whole number/],
    [{ [adapter.flags.max_sequences]: 0 }, /whole number/],
    [{ port: 70000 }, /port must be/],
    [{ 'api-key': { from_env: 'KEY' } }, /engine\.env/],
  ])('refuses %j', (args, reason) => {
    expect(illegalReasons(kind, baselineOf(specFor(kind, { args })), setting())).toEqual([
      expect.stringMatching(reason),
    ]);
  });

  test('lays every legal config of its default space out on exactly its GPUs', () => {
    const spec = specFor(kind);
    const [baseline, where] = [baselineOf(spec), setting({ model: BLOCK_FP8_MOE, spec })];
    const space = Object.entries(adapter.defaultSpace(baseline.args, where, TRAFFIC));
    const knobs = fc.record(
      Object.fromEntries(space.map(([knob, values]) => [knob, fc.constantFrom(...values)])),
    );
    fc.assert(
      fc.property(knobs, (changes) => {
        const config = withKnobs(baseline, changes);
        fc.pre(illegalReasons(kind, config, where).length === 0);
        const { tp, dp, pp, expertGpus, ep } = adapter.layout(config.args, where);
        expect(tp * dp * pp).toBe(totalGpus(kind, config, where));
        expect([(tp * dp) % expertGpus, expertGpus % ep]).toEqual([0, 0]);
      }),
      { seed: 1 },
    );
  });

  test('reads nothing into empty metrics and other output', () => {
    expect(new Set(Object.values(adapter.metrics.read([])))).toEqual(new Set([null]));
    expect(adapter.version.read('usage: serve [options]\nlistening on 127.0.0.1')).toBeNull();
    expect(adapter.kvCapacityTokens('loading')).toBeNull();
    expect(adapter.readBack.inLog?.('loading') ?? {}).toEqual({});
  });
});
