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
  /** Where other hosts reach it. Without one, it takes no part in trials on several hosts. */
  address?: string;
  gpus: (Gpu & { /** Someone else is using it. */ foreign: boolean })[];
  /** The ids of the leases that it holds. */
  leases: string[];
}

/** The GPUs of one process. */
export interface Need {
  role: string;
  gpus: number;
  /** Over how many hosts it can lie in equal shares, ascending. Without these, the whole trial stays on one host. */
  host_counts?: number[];
}

export interface LeaseRequest {
  /** Unique to one attempt of one trial; also the token for its activities on the host. */
  id: string;
  /** The workflow to tell. */
  holder: string;
  /** One entry for each process that needs GPUs, granted all or nothing. */
  needs: Need[];
  alone: boolean;
}

/** One host's part of a lease. */
export interface Grant {
  id: string;
  host: string;
  /** GPU indices for each of the request's needs, in order. A process on other hosts has none. */
  placements: { role: string; gpus: number[] }[];
}

/** A whole lease. The host of `grant` leads: it takes the requests and probes. `peers` are on the other hosts. */
export interface Granted {
  grant: Grant;
  peers?: Grant[];
}
