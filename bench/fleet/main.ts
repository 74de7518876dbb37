// How redline scales over simulated hosts. Name parts to run only those: `scaling`, `crowd`, `pool`.
import { rmSync } from 'node:fs';
import { table } from '../../src/report/text.js';
import { Testbed } from '../support/testbed.js';
import { crowd } from './crowd.js';
import type { Finding } from './finding.js';
import { poolLoad } from './pool-load.js';
import { scaling } from './scaling.js';

const PARTS: Record<string, (bed: Testbed) => Promise<Finding[]>> = { scaling, crowd, pool: poolLoad };

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS);
const unknown = names.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`There is no part "${unknown}". The parts: ${Object.keys(PARTS).join(', ')}.`);

console.log('Every engine and GPU here is simulated.');
for (const name of names) {
  const bed = await Testbed.start();
  const findings = await PARTS[name]!(bed).finally(() => bed.stop());
  const rows = findings.map(({ what, value, met }) => [what, met === false ? `${value}  MISSED` : value]);
  console.log(['', ...table(rows)].join('\n'));
  if (findings.every(({ met }) => met !== false)) {
    rmSync(bed.dir, { recursive: true, maxRetries: 3 });
  } else {
    console.log(`The logs are in ${bed.dir}.`);
    process.exitCode = 1;
  }
}
