import { execFile, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { parseHTML } from 'linkedom';
import { matrixResultOf } from '../../src/matrix/result.js';
import { drawReports } from '../../src/store/draw-reports.js';
import { savePricing } from '../../src/store/report-inputs.js';
import { Store } from '../../src/store/store.js';
import { readSamples } from '../../src/store/trial-samples.js';
import { comparison } from '../compare/tables.js';
import { NO_ANSWER } from '../report/results.js';
import { scratchFolder } from '../support/files.js';
import { HOSTILE, row, storedStudy } from './studies.js';

async function drawn({ dir, folder, study }, wanted = []) {
  await drawReports(new Store(dir), study, wanted);
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  return { page: parseHTML(read('report.html')).document, markdown: read('report.md') };
}

const texts = (page, selector) => [...page.querySelectorAll(selector)].map((node) => node.textContent);
const plotTitles = (page, within) =>
  [...page.querySelectorAll(`${within} svg`)].map((svg) => svg.getAttribute('aria-label'));

test('a report opens with the answer, then has its plots and its trials', async () => {
  const { page, markdown } = await drawn(storedStudy({ fields: { doubts: ['It is rough.'] } }));
  expect(texts(page, 'header p')[1]).toBe("1.48x the baseline's 5 req/s/GPU (likely 1.30x to 1.70x)");
  const titles = ['Launch', 'What changed', 'Scores', 'Why', 'Still in doubt', 'Plots', 'Windows', 'Trials'];
  expect(texts(page, 'h2')).toEqual(titles);
  expect(plotTitles(page, 'section > .plots')).toEqual([
    'Best score against GPU-hours',
    'Pass rate against load',
    'TTFT p95 against load',
    'TPOT p95 against load',
    "The twin's predictions against measurements",
    'TTFT against input length, trial 2',
    'GPU utilisation, trial 2',
    'GPU memory, trial 2',
    'GPU power, trial 2',
  ]);
  expect(texts(page, 'svg text')).toEqual(expect.arrayContaining(['SLO95%', 'SLO500 ms', 'SLO40 ms']));
  expect(texts(page, '#trial-3 pre')[1]).toMatch(/vllm serve acme\/chat .*--max-num-seqs 64/);
  expect(markdown).toContain('| max-num-seqs | unset | 64 |');
  expect(markdown).toContain('| best | 2 | 14.8 | 7.4 (6.66 to 8.14) |');
  expect(markdown).toContain('\n    vllm serve acme/chat --tensor-parallel-size 2');
  expect(page.documentElement.textContent + markdown).not.toMatch(/simulated|undefined|NaN|Temporal UI/);
});

test('a simulated study says so on every plot, also with nothing that passed', async () => {
  const fields = { ...NO_ANSWER, simulated: true, status: 'no_feasible_config' };
  const { page, markdown } = await drawn(storedStudy({ fields }));
  expect(texts(page, '.badge')).toEqual(['FAIL', 'simulated']);
  expect(texts(page, 'figcaption').length).toBeGreaterThan(8);
  expect(texts(page, 'figcaption').filter((text) => !text.includes('(simulated)'))).toEqual([]);
  expect(markdown).toContain('## Scores (simulated)');
});

test('log lines stay text in Markdown', async () => {
  const { markdown } = await drawn(storedStudy());
  expect(markdown).toContain('\\<script\\>');
  expect(markdown).not.toMatch(/[^\\]<|[^\\]\]\(/);
});

function storedMatrix(study) {
  const dir = scratchFolder();
  return { dir, folder: join(dir, study.name), study };
}

test('a comparison keeps its names as text, and sizes only candidates that held every window', async () => {
  const rates = { old: [2, 4], [HOSTILE]: [5, 6], partly: [9, 'infeasible'] };
  const stored = storedMatrix(comparison(rates, { windows: ['<b>', 'noon'] }));
  await savePricing(stored.folder, { request_rate: 100, price_per_gpu_hour: null });
  const { page, markdown } = await drawn(stored);
  expect(plotTitles(page, 'main')).toEqual(['Score by window']);
  expect(texts(page, '.key')).toEqual(Object.keys(rates));
  expect(texts(page, 'svg title')).toContain(`${HOSTILE}, noon: 6`);
  expect(page.querySelectorAll('script, img, b')).toHaveLength(0);
  expect(texts(page, 'li')).toContain('partly, noon (trial 1): some cause');
  const cost = markdown.slice(markdown.indexOf('## Carrying 100 req/s'));
  expect(cost).toContain('| old, by its weakest window (\\<b\\>) | 13 | 52 (likely 48 to 56) |');
  expect(cost).not.toContain('partly');
});

test('a sweep has its frontier', async () => {
  const state = comparison({ a: [1, 2, 3] });
  const speeds = [90, 40, 30];
  const cells = state.cells.map((cell, at) => ({
    ...cell,
    figures: { tokens_per_s_per_gpu: [100, 300, 200][at], tokens_per_s_per_user: speeds[at], requests: 9 },
  }));
  const { page } = await drawn(
    storedMatrix(matrixResultOf({ ...state, kind: 'sweep', cells, earlier: null })),
  );
  expect(texts(page, 'svg circle')).toEqual(['a at w1', 'a at w2', 'a at w3']);
  const line = page.querySelector('[aria-label=line] path').getAttribute('d');
  expect(line.split('L')).toHaveLength(2);
});

test("the page links into the local stack's UI", async () => {
  const stored = storedStudy();
  mkdirSync(join(stored.dir, '.stack'));
  writeFileSync(join(stored.dir, '.stack/stack.json'), '{"serving":{"ui_url":"http://127.0.0.1:8233"}}');
  const { page } = await drawn(stored);
  const workflows = 'http://127.0.0.1:8233/namespaces/default/workflows';
  expect(page.querySelector('header a').href).toBe(`${workflows}/chat`);
  expect(page.querySelector('#trial-2 a').getAttribute('href')).toBe(`${workflows}/chat%2Ftrial-2`);
});

test('200 trials fit in 5 MB, and any of them can be plotted', async () => {
  const stored = storedStudy({ trials: 200, withFiles: 200 });
  const { page } = await drawn(stored, [50]);
  expect(statSync(join(stored.folder, 'report.html')).size).toBeLessThan(5e6);
  expect(page.querySelectorAll('details')).toHaveLength(200);
  expect(plotTitles(page, '#trial-50')).toHaveLength(4);
  expect(texts(page, '#trial-51 p code')).toEqual(['redline report chat --trial 51']);
});

test('a large file of rows is sampled from end to end, and a cut line is left out', async () => {
  const { folder, study } = storedStudy();
  const files = join(folder, 'trials/1');
  const rows = Array.from({ length: 20_000 }, (_, index) =>
    JSON.stringify(row({ planned_input_tokens: index })),
  );
  writeFileSync(join(files, 'probe-4.jsonl'), `${rows.join('\n')}\n{"judged":tr`);
  const { requests, gpus } = await readSamples(files, study.trials[0]);
  const lengths = requests.filter(({ probe }) => probe === 4).map(({ inputTokens }) => inputTokens);
  expect(lengths.length).toBeLessThanOrEqual(300);
  expect([lengths[0], lengths.at(-1) > 19_900, requests[0].ttftMs]).toEqual([0, true, 200]);
  expect(new Set(gpus.map(({ gpu, utilPct }) => `${gpu}: ${utilPct}`))).toEqual(new Set(['0: 40', '1: 70']));
});

const hasChromium = !spawnSync('chromium', ['--version']).error;
(hasChromium ? test : test.skip)(
  `Chromium draws the plots and keeps log lines as text${hasChromium ? '' : ' (skipped: no chromium on PATH)'}`,
  async () => {
    const stored = storedStudy();
    await drawn(stored);
    const flags = [
      ...['--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync'],
      ...['--disable-background-networking', '--disable-component-update'],
      ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
    ];
    const url = pathToFileURL(join(stored.folder, 'report.html')).href;
    const args = [...flags, `--user-data-dir=${scratchFolder()}`, '--dump-dom', url];
    const { stdout } = await promisify(execFile)('chromium', args, { maxBuffer: 1e7, timeout: 90_000 });
    const page = parseHTML(stdout).document;
    expect(page.querySelectorAll('section > .plots svg')).toHaveLength(9);
    expect(page.querySelectorAll('script, img, link, [src], [onerror]')).toHaveLength(0);
    expect(texts(page, '#trial-3 pre')[0]).toBe(`out of memory\n| ${HOSTILE}`);
  },
);
