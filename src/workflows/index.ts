export { compare } from './compare.js';
export { collectTrialFiles, readTrialFile } from './files.js';
export { pool } from './pool.js';
export { study } from './study.js';
export { sweep } from './sweep.js';
export { trial } from './trial.js';
