import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { mean } from '../../src/support/numbers.js';
import { describeTrace } from '../../src/trace/describe.js';
import { objectBatches } from '../../src/trace/objects.js';
import { readWindow } from '../../src/trace/window.js';
import { dataFile, describeWithData, scratchFile, scratchFolder } from '../support/files.js';
import { arrivingAt, jsonl, load, problemsOf, range, traceSpec } from './support.js';

/** Each request's input length, that of the one it waits for, and its think time. */
const links = ({ requests }) => requests.map((one) => [one.inputTokens, one.after?.inputTokens, one.thinkS]);

async function loadSpec(path, keys) {
  const spec = traceSpec(path, { window: 'all', ...keys });
  const description = await describeTrace(spec);
  return { ...description, ...(await readWindow(spec, description.windows[0])) };
}

describe('WEKA', () => {
  const call = (t, tokens, more) => ({
    t,
    type: 's',
    in: tokens,
    out: 5,
    hash_ids: [1, 2],
    api_time: 2,
    ...more,
  });
  const agent = {
    block_size: 32,
    hash_id_scope: 'local',
    requests: [
      call(0, 100),
      { t: 5, type: 'subagent', requests: [call(0, 70), call(4, 80, { think_time: 1.5 })] },
      call(6, 999, { out: 0 }),
      call(20, 200, { think_time: 18 }),
      call(30, 300, { think_time: 7 }),
    ],
  };

  test.each([0, 2])('a sub-agent waits for its caller, and the caller for it (indent %i)', async (indent) => {
    const trace = await load(JSON.stringify(agent, null, indent));
    expect(trace).toMatchObject({ format: 'weka', blockTokens: 32, windows: [{ conversations: 1 }] });
    expect(trace.requests.map((request) => request.atS)).toEqual([0, 5, 9, 20, 30]);
    expect(links(trace)).toEqual([
      [100, undefined, undefined],
      [70, 100, 3],
      [80, 70, 1.5],
      [200, 80, 9],
      [300, 200, 7],
    ]);
  });

  test('the files of a folder share no local ids, and a bad one is named', async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, 'a.json'), JSON.stringify(agent));
    writeFileSync(join(folder, 'b.json.gz'), gzipSync(JSON.stringify(agent)));
    writeFileSync(join(folder, 'README.md'), 'notes');
    const { requests } = await loadSpec(folder);
    const [a, b] = [0, 1].map((number) => requests.filter((request) => request.conversation === number));
    expect([a.length, b.length]).toEqual([5, 5]);
    expect(a[0].blocks).toEqual(a[1].blocks);
    expect(a[0].blocks[0]).not.toBe(b[0].blocks[0]);

    writeFileSync(join(folder, 'c.json'), JSON.stringify({ requests: [call(0, 5), call(1, -1)] }));
    expect(await problemsOf(loadSpec(folder))).toEqual([
      { file: join(folder, 'c.json'), line: 1, message: expect.stringMatching(/^requests\[1\].in: /) },
    ]);
  });
});

test("BurstGPT's think time is the gap less the service's own time, and turns share a growing prefix", async () => {
  const rows = ['0,a,3,100,5', '10,a,30,300,5', '20,a,1,400,5', '31,a,1,50,5'];
  const trace = await load(
    ['Timestamp,Session ID,Elapsed time,Request tokens,Response tokens', ...rows].join('\n'),
  );
  expect(links(trace).slice(1)).toEqual([
    [300, 100, 7],
    [400, 300, 0],
    [50, 400, 10],
  ]);
  expect(trace.windows[0].prefix_reuse).toBeCloseTo(400 / 850, 1);
  expect(trace.requests[3].blocks).toBeUndefined();
});

describe("AIPerf's extensions", () => {
  test('a delay follows the reply before it, also across thousands of lines', async () => {
    const first = { timestamp: 0, session_id: 's', input_length: 9001, output_length: 50 };
    const later = { session_id: 's', delay: 5_000_000, input_length: 9002, output_length: 5 };
    const trace = await load(jsonl([first]) + arrivingAt(range(4500)) + jsonl([later]), { start: 4900 });
    expect(trace.requests).toMatchObject([{ inputTokens: 9002, atS: 101 }]);
    expect(links(await load(jsonl([first, later])))[1]).toEqual([9002, 9001, 5000]);
  });

  test('text_input is the new message of its session', async () => {
    const turns = ['Hello', 'And then?'].map((text_input) => ({
      session_id: 1,
      text_input,
      output_length: 2,
    }));
    const { requests } = await load(jsonl(turns));
    expect(requests[1].text.messages.map(({ content }) => content)).toEqual([
      'Hello',
      ' and and',
      'And then?',
    ]);
  });
});

describe('ShareGPT', () => {
  test('the table of lengths arrives at the given rate', async () => {
    const table = `num_prefill_tokens,num_decode_tokens\n${'74,918\n'.repeat(5000)}`;
    const { windows, notes } = await load(table, { start: 150, duration: 50 }, { arrival_rate: 20 });
    expect(Math.abs(windows[0].requests - 1000)).toBeLessThan(100);
    expect(notes).toEqual([]);
    expect((await load(table)).notes).toEqual([expect.stringContaining('trace.arrival_rate')]);
  });

  test('an unknown speaker is not taken for either side', async () => {
    const chat = {
      conversations: [
        { from: ' Human', value: 'a' },
        { from: 'customer', value: 'b' },
      ],
    };
    expect(await problemsOf(load(jsonl([chat])))).toMatchObject([
      { message: expect.stringMatching(/^conversations\[1\].from: .*"customer"/) },
    ]);
  });

  test('each reply is a request with all that was said before it', async () => {
    const said = [
      ['gpt', 'stray'],
      ['human', 'a "b" {'],
      ['gpt', 'x'.repeat(40)],
      ['human', 'c'],
      ['gpt', 'd'],
    ];
    const conversations = said.map(([from, value]) => ({ from, value }));
    const trace = await load(JSON.stringify([{ id: 'c', conversations }], null, 2), 'all', {
      think_time: '3s',
    });
    expect(trace.requests).toMatchObject([
      { outputTokens: 10, text: { messages: [{ role: 'user', content: 'a "b" {' }] } },
      { outputTokens: 1, thinkS: 3, text: { messages: [{}, { role: 'assistant' }, { content: 'c' }] } },
    ]);
    expect(JSON.stringify([trace.windows, trace.notes])).not.toContain('xxx');
  });
});

describe('logs and other tables', () => {
  const messages = [{ role: 'user', content: 'a secret' }];
  const entry = (timestamp) => ({
    timestamp,
    request: { messages, max_tokens: 500 },
    response: { usage: { prompt_tokens: 11, completion_tokens: 7 } },
  });

  test('a request log prefers what was made to what was allowed', async () => {
    const trace = await load(jsonl(['2024-05-10T00:00:00Z', '2024-05-10T00:00:02.5Z'].map(entry)));
    expect(trace.format).toBe('messages');
    expect(trace.requests[1]).toMatchObject({
      atS: 2.5,
      inputTokens: 11,
      outputTokens: 7,
      text: { messages },
    });
  });

  test('the unit of a bare number must be stated', async () => {
    const log = jsonl([1_715_299_200_000, 1_715_299_202_000].map(entry));
    expect((await problemsOf(load(log)))[0].message).toMatch(/^timestamp: .*trace.time_unit/);
    const window = { start: '2024-05-10T00:00:01Z' };
    expect((await load(log, window, { time_unit: 'ms' })).requests).toMatchObject([{ atS: 1 }]);
  });

  test('no problem quotes a message', async () => {
    const log = jsonl([{ messages: 'a secret', max_tokens: 1 }]) + '{"messages": [a secret';
    const problems = await problemsOf(load(log));
    expect(problems).toHaveLength(2);
    expect(JSON.stringify(problems)).not.toContain('secret');
  });

  test('columns are mapped by name, in any alphabet', async () => {
    const table = '时间;输入;输出;chat\n0;10;2;a\n2500000;20;3;a\n';
    const columns = { time: '时间', input_tokens: '输入', output_tokens: '输出', conversation: 'Chat' };
    expect((await load(table, 'all', { columns, time_unit: 'us' })).requests).toMatchObject([
      { atS: 0, inputTokens: 10, outputTokens: 2 },
      { atS: 2.5, inputTokens: 20, after: { atS: 0 } },
    ]);
    const slip = { columns: { ...columns, output_tokens: 'out' } };
    expect(await problemsOf(load(table, 'all', slip))).toMatchObject([
      { key: 'trace.columns.output_tokens' },
    ]);
  });

  test('a JSON file splits into its objects, however it is laid out', async () => {
    const objects = fc.array(fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 })), { maxLength: 5 });
    await fc.assert(
      fc.asyncProperty(objects, fc.nat(2), fc.nat(200), async (list, indent, nearEdge) => {
        const json = JSON.stringify(list, null, indent);
        const found = [];
        for await (const batch of objectBatches(scratchFile('list', ' '.repeat(2 ** 16 - nearEdge) + json))) {
          found.push(...batch.map(({ text }) => JSON.parse(text)));
        }
        expect(found).toEqual(JSON.parse(json));
      }),
      { seed: 1, numRuns: 50 },
    );
  });
});

describe('synthetic traffic', () => {
  test('follows its distributions, the same each time', async () => {
    const synthetic = {
      input_tokens: { mean: 500, stddev: 300 },
      output_tokens: { min: 10, max: 20 },
      duration: 100,
    };
    const { requests } = await loadSpec('', { synthetic, arrival_rate: 50 });
    const inputs = requests.map((request) => request.inputTokens);
    expect(requests.length / 5000).toBeCloseTo(1, 1);
    expect(mean(inputs) / 500).toBeCloseTo(1, 1);
    expect(Math.sqrt(mean(inputs.map((tokens) => (tokens - 500) ** 2))) / 300).toBeCloseTo(1, 1);
    expect(new Set(requests.map((request) => request.outputTokens)).size).toBe(11);
    expect((await loadSpec('', { synthetic, arrival_rate: 50 })).requests).toEqual(requests);
  });

  test('turns grow, and conversations share only the stated prefix', async () => {
    const synthetic = {
      input_tokens: 100,
      output_tokens: 10,
      turns: 2,
      shared_prefix_tokens: 32,
      duration: 20,
    };
    const { requests } = await loadSpec('', { synthetic, think_time: 1 });
    const [a, b] = requests.filter((request) => request.after);
    expect(a).toMatchObject({ inputTokens: 242, thinkS: 1, after: { inputTokens: 132, blocks: a.blocks } });
    expect(a.blocks.filter((id, at) => id === b.blocks[at])).toHaveLength(2);
  });
});

describe('several windows', () => {
  const minutes = range(60).map((minute) => `2023-11-16 18:${String(minute).padStart(2, '0')}:00,1,1`);
  const azure = ['TIMESTAMP,ContextTokens,GeneratedTokens', ...minutes].join('\n');

  test('go by offset or by date, and none is held out', async () => {
    const windows = [{ start: '10m' }, { start: '2023-11-16T19:25:00+01:00', duration: '10m' }];
    const trace = await load(azure, null, { windows });
    expect(trace.windows.map((window) => window.start_s)).toEqual([600, 1500]);
    expect(trace.held_out.map((window) => window.start_s)).toEqual([0, 2400, 3000]);
  });

  test.each([
    [azure, '2023-11-17 00:00', /runs from 2023-11-16T18:00/],
    [azure, '01/02/2024 10:00', /ambiguous/],
    [arrivingAt([0, 1]), '2023-11-16 18:00', /no dates/],
    [azure, 0, /twice/],
  ])('a bad one is named by its place, case %#', async (content, start, message) => {
    expect(await problemsOf(load(content, null, { windows: [{}, { start }] }))).toEqual([
      { key: 'trace.windows.1', message: expect.stringMatching(message) },
    ]);
  });
});

describeWithData('published traces', () => {
  test('a folder of WEKA conversations', async () => {
    const { windows, notes, requests } = await loadSpec(dataFile('traces/weka'));
    const skipped = Number(/Skipped (\d+)/.exec(notes.join())?.[1] ?? 0);
    expect([windows[0].requests + skipped, windows[0].conversations]).toEqual([707, 16]);
    expect(requests.filter((request) => !request.after)).toHaveLength(16);
  });
});
