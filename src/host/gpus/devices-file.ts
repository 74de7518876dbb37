import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { LineCounter, isNode, parseDocument } from 'yaml';
import { z } from 'zod';
import { CPU_GPU_KIND, SIM_GPU_KIND } from '../../study/study.js';
import { InputError, messageOf } from '../../support/errors.js';

const index = z.int().nonnegative();

const schema = z.strictObject({
  kind: z
    .string()
    .trim()
    .min(1)
    .refine((kind) => kind !== CPU_GPU_KIND && kind !== SIM_GPU_KIND, 'cpu and sim are reserved'),
  memory_mib: z.int().positive(),
  visibility_variable: z.string().regex(/^[A-Za-z_]\w*$/, 'must be the name of an environment variable'),
  devices: z
    .array(
      z.preprocess(
        (device) => (typeof device === 'number' ? { index: device } : device),
        z.strictObject({ index, id: z.string().min(1).optional(), island: index.default(0) }),
      ),
    )
    .min(1)
    .refine((devices) => isUnique(devices.map(({ index }) => index)), 'an index is listed twice')
    .refine((devices) => isUnique(devices.flatMap(({ id }) => id ?? [])), 'an id is listed twice'),
  sampler: z
    .array(
      z.union([z.string(), z.number().transform(String)]),
      'must be a list: the program, then its arguments',
    )
    .min(1)
    .optional(),
});

export type DevicesFile = z.infer<typeof schema>;

/** Throws InputError with every problem and its line. */
export async function readDevicesFile(file: string): Promise<DevicesFile> {
  const text = await readFile(file, 'utf8').catch((error: unknown) => {
    throw new InputError([{ file, message: messageOf(error) }]);
  });
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false });
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  if (document.errors.length > 0) {
    throw new InputError(
      document.errors.map(({ message, pos }) => ({ file, line: lineAt(pos[0]), message })),
    );
  }

  const { data, error } = schema.safeParse(document.toJS());
  if (error) {
    const problems = error.issues.map(({ path, message }) => {
      const node = document.getIn(path, true);
      const line = isNode(node) && node.range ? lineAt(node.range[0]) : undefined;
      return { file, line, key: path.join('.'), message };
    });
    throw new InputError(problems);
  }
  // As in a spec, a path is relative to the file. A bare name is looked up on PATH.
  if (data.sampler?.[0]?.includes('/')) data.sampler[0] = resolve(dirname(file), data.sampler[0]);
  return data;
}

function isUnique(values: unknown[]): boolean {
  return new Set(values).size === values.length;
}
