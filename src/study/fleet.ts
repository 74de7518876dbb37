export interface Gpu {
  /** As the host's tools number it. */
  index: number;
  /** The same for every worker that sees this GPU: its UUID where it has one. */
  id: string;
  kind: string;
  memory_mib: number | null;
  /** GPUs with the same number are well connected. */
  island: number;
}

/** What a worker tells the pool of one kind of GPU on its machine. */
export interface HostReport {
  /** Stable across restarts; names the host's task queue. */
  host: string;
  /** Shared by the workers of one machine. */
  machine: string;
  gpus: (Gpu & { /** Someone else is using it. */ foreign: boolean })[];
  /** The ids of the leases that it holds. */
  leases: string[];
}

export interface LeaseRequest {
  /** Unique to one attempt of one trial; also the token for its activities on the host. */
  id: string;
  /** The workflow to tell. */
  holder: string;
  /** One entry for each process that needs GPUs, granted all or nothing. */
  needs: { role: string; gpus: number }[];
  alone: boolean;
}

export interface Grant {
  id: string;
  host: string;
  /** GPU indices for each of the request's needs, in order. */
  placements: { role: string; gpus: number[] }[];
}
