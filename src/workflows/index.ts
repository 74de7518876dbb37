export { collectTrialFiles, readTrialFile } from './files.js';
export { pool } from './pool.js';
export { study } from './study.js';
export { trial } from './trial.js';
