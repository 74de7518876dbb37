import type { Gpu, Grant, HostReport, Need } from '../study/fleet.js';
import { minBy } from '../support/numbers.js';

/** Each process gets GPUs of one island wherever the host has an island that large. */
export function place(needs: Need[], host: HostReport, free: Gpu[]): Grant['placements'] | null {
  const largestIsland = Math.max(...islandsOf(host.gpus).map((island) => island.length));
  const placements: Grant['placements'] = [];
  let left = free;
  for (const { role, gpus: count } of needs) {
    const islands = islandsOf(left);
    const fitting = islands.filter((island) => island.length >= count);
    const from =
      count <= largestIsland
        ? minBy(fitting, (island) => island.length)
        : islands.sort((a, b) => b.length - a.length).flat();
    const chosen = from?.slice(0, count) ?? [];
    if (chosen.length < count) return null;
    placements.push({ role, gpus: chosen.map(({ index }) => index) });
    left = left.filter((gpu) => !chosen.includes(gpu));
  }
  return placements;
}

function islandsOf(gpus: Gpu[]): Gpu[][] {
  const numbers = new Set(gpus.map(({ island }) => island));
  return [...numbers].map((number) => gpus.filter(({ island }) => island === number));
}
