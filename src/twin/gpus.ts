import { SIM_GPU_KIND } from '../study/study.js';

/** A GPU's data-sheet figures: dense arithmetic, and links in one direction. */
export interface GpuFigures {
  memoryMib: number;
  memoryGbPerS: number;
  bf16Tflops: number;
  /** As `bf16Tflops` where the GPU has no FP8 arithmetic. */
  fp8Tflops: number;
  /** Null where the GPU has no FP4 arithmetic. */
  fp4Tflops: number | null;
  linkGbPerS: number;
}

function gpu(
  memoryMib: number,
  memoryGbPerS: number,
  bf16Tflops: number,
  fp8Tflops: number,
  linkGbPerS: number,
  fp4Tflops: number | null = null,
): GpuFigures {
  return { memoryMib, memoryGbPerS, bf16Tflops, fp8Tflops, fp4Tflops, linkGbPerS };
}

/** The virtual GPU that `sim` runs on: an H100 SXM. */
export const SIM_GPU = gpu(81_920, 3350, 989, 1978, 450);

/** The first match wins. */
const KNOWN_GPUS: [RegExp, GpuFigures][] = [
  [/\bA100.SXM\d?.80GB/i, gpu(81_920, 2039, 312, 312, 300)],
  [/\bL40S\b/i, gpu(46_068, 864, 362, 733, 32)],
  [/\bH20$/i, gpu(98_304, 4000, 148, 296, 450)],
  [/\bH100.PCIe/i, gpu(81_920, 2000, 756.5, 1513, 64)],
  [/\bH100(.SXM|.80GB|$)/i, SIM_GPU],
  [/\bH200(.SXM|$)/i, gpu(144_384, 4800, 989, 1978, 450)],
  [/\bB200(.SXM|$)/i, gpu(184_320, 7700, 2250, 4500, 900, 9000)],
  [/\bGB300\b/i, gpu(284_208, 8000, 2500, 5000, 900, 15_000)],
];

/** By the name that the driver gives, such as `NVIDIA H100 80GB HBM3`. Null for an unknown GPU. */
export function gpuFigures(name: string): GpuFigures | null {
  if (name === SIM_GPU_KIND) return SIM_GPU;
  return KNOWN_GPUS.find(([pattern]) => pattern.test(name))?.[1] ?? null;
}
