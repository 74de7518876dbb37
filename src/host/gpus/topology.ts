import { stripVTControlCharacters } from 'node:util';

/**
 * Each GPU's island, by index, from the matrix of `nvidia-smi topo -m`. An island is a set that NVLink joins or, on a
 * machine without NVLink, one that is joined without crossing between CPU sockets.
 */
export function parseIslands(matrix: string): Map<number, number> {
  const rows = stripVTControlCharacters(matrix)
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter((cells) => /^GPU\d+$/.test(cells[0]!) && cells.includes('X'))
    .map(([name, ...links]) => ({ index: Number(name!.slice('GPU'.length)), links }));
  const hasNvlink = rows.some(({ links }) => links.some((link) => /^NV\d/.test(link)));
  const close = hasNvlink ? /^NV\d/ : /^(PIX|PXB|PHB|NODE)$/;

  const islands = new Map<number, number>();
  function join(row: (typeof rows)[number], island: number): void {
    if (islands.has(row.index)) return;
    islands.set(row.index, island);
    // The first columns are the GPUs, in the order of the rows.
    for (const other of rows.filter((_, column) => close.test(row.links[column] ?? ''))) join(other, island);
  }
  for (const row of rows) join(row, new Set(islands.values()).size);
  return islands;
}
