import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { CSV_HEADER, formatSample, parseSample } from '../../../src/host/gpus/samples.js';
import { parseIslands } from '../../../src/host/gpus/topology.js';
import { dataFile, describeWithData } from '../../support/files.js';

describeWithData("a real H100's output", () => {
  const capture = (name) => readFileSync(dataFile(`captures/h100/${name}`), 'utf8');

  test('every line of a stream is a sample', () => {
    const samples = capture('nvidia-smi-lms1000.raw.csv').trim().split('\n').map(parseSample);
    expect(samples).not.toContain(null);
    expect(formatSample(samples[1])).toBe('2027-01-02T10:36:14.763Z,0,0,14843,81559,1980,95.58,34');
  });

  test('no error message is', () => {
    const lines = capture('nvidia-smi-errors.txt').split('\n');
    expect(lines.filter(parseSample)).toEqual([expect.stringMatching(/^2027.*108\.97/)]);
  });

  test('its topology is one island', () => {
    expect([...parseIslands(capture('nvidia-smi-inventory.txt'))]).toEqual([[0, 0]]);
  });
});

test('a figure in brackets is missing', () => {
  const line = '2027/01/02 10:32:22.462, 3, [N/A], 0, 81559, [Not Supported], 70.32, [N/A]';
  expect(formatSample(parseSample(line))).toBe('2027-01-02T10:32:22.462Z,3,,0,81559,,70.32,');
});

test.each([CSV_HEADER, '2027-01-02T10:32:22,0,1,2,3,4,5,6', '2027/13/02 10:32:22.462,0,1,2,3,4,5,6'])(
  '%s is no sample',
  (line) => expect(parseSample(line)).toBeNull(),
);

test('a written sample reads back the same', () => {
  const figure = fc.option(fc.nat(1e8).map((hundredths) => hundredths / 100));
  const figures = ['utilPct', 'usedMib', 'totalMib', 'clockMhz', 'powerW', 'temperatureC'];
  const sample = fc.record({
    timeMs: fc.integer({ min: 0, max: 4e12 }),
    gpu: fc.nat(63),
    ...Object.fromEntries(figures.map((name) => [name, figure])),
  });
  const property = fc.property(sample, (one) => expect(parseSample(formatSample(one))).toEqual(one));
  fc.assert(property, { seed: 1 });
});

/** The matrix for GPUs in these groups, with a network card that is close to all of them. */
function matrixOf(groups, inside, outside) {
  const header = `\t\x1b[4m${groups.map((_, i) => `GPU${i}`).join('\t')}\tNIC0\tCPU Affinity\x1b[0m`;
  const rows = groups.map((group, i) => {
    const links = groups.map((other, j) => (i === j ? ' X ' : group === other ? inside : outside));
    return [`GPU${i}`, ...links, 'PIX', '0-15'].join('\t');
  });
  return [header, ...rows, ['NIC0', ...groups.map(() => 'PIX'), ' X '].join('\t'), '', 'Legend:'].join('\n');
}

test.each([
  ['NV18', 'SYS'],
  ['NV4', 'PIX'],
  ['NODE', 'SYS'],
])('islands are the sets joined by %s rather than %s', (inside, outside) => {
  const groups = fc.array(fc.nat(3), { minLength: 5, maxLength: 16 });
  const firstOfEach = (values) => values.map((value) => values.indexOf(value));
  const property = fc.property(groups, (group) => {
    const islands = parseIslands(matrixOf(group, inside, outside));
    expect(firstOfEach(group.map((_, index) => islands.get(index)))).toEqual(firstOfEach(group));
  });
  fc.assert(property, { seed: 1 });
});
