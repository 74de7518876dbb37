import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { adapterFor } from '../../src/engines/index.js';
import { parseMetrics } from '../../src/engines/prometheus.js';
import { dataFile, describeWithData } from '../support/files.js';

test('skips comments, other text and values that are not finite', () => {
  const text = '# TYPE a gauge\r\na 1e3\r\nb{le="+Inf",} 2 1700000000\nc NaN\nd +Inf\n<html> 404\ne404\n';
  expect(parseMetrics(text)).toEqual([
    { name: 'a', labels: {}, value: 1000 },
    { name: 'b', labels: { le: '+Inf' }, value: 2 },
  ]);
});

test('reads back any label', () => {
  const label = fc.string({ unit: fc.constantFrom(...'an"\\{},= #\n1') });
  const escape = (text) => text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');
  fc.assert(
    fc.property(label, label, fc.integer(), (a, b, value) => {
      expect(parseMetrics(`m:x{a="${escape(a)}",b="${escape(b)}"} ${value}`)).toEqual([
        { name: 'm:x', labels: { a, b }, value },
      ]);
    }),
    { seed: 1 },
  );
});

describeWithData('captured metrics', () => {
  test('llama.cpp', () => {
    const samples = parseMetrics(readFileSync(dataFile('captures/llama-cpp/metrics.txt'), 'utf8'));
    expect(adapterFor('llama.cpp').metrics.read(samples)).toMatchObject({
      running: 0,
      waiting: 0,
      workTotal: 137,
    });
  });
});
