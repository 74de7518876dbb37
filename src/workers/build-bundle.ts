// Run by the build: a worker with a ready bundle starts two seconds sooner.
import { writeFile } from 'node:fs/promises';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { builtFile } from '../system/paths.js';

const { code } = await bundleWorkflowCode({
  workflowsPath: builtFile('workflows/index.js'),
  logger: new DefaultLogger('ERROR'),
});
await writeFile(builtFile('workflow-bundle.js'), code);
