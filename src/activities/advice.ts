import { Context } from '@temporalio/activity';
import { z } from 'zod';
import { promptFor, readReply, type Message } from '../advice/prompt.js';
import { isApproved } from '../host/approval.js';
import { asTheSearchSeesIt } from '../quality/gate.js';
import { whyNotLaunch } from '../search/field.js';
import { legalNeighbours } from '../search/neighbours.js';
import { manualPlan } from '../search/plans.js';
import type { LlmSpec } from '../spec/sections/llm.js';
import type { History } from '../study/study.js';
import type { TrialPlan } from '../study/trial.js';
import { messageOf } from '../support/errors.js';
import { chunkOf, type Chunk } from '../system/chunks.js';

const MAX_REPLY_CHARS = 100_000;

const completion = z.object({
  choices: z.tuple([z.object({ message: z.object({ content: z.string() }) })], z.unknown()),
});

export interface AdviceActivities {
  /** The LLM's config if it is usable, else the built-in one; and the prompt and the reply, as a JSON file. */
  askLlm(llm: LlmSpec, history: History, builtIn: TrialPlan): Promise<{ plan: TrialPlan; transcript: Chunk }>;
}

export function adviceActivities(options: { requireApproval: boolean }): AdviceActivities {
  return {
    async askLlm(llm, whole, builtIn) {
      const history = asTheSearchSeesIt(whole);
      const moves = legalNeighbours(history).map(({ config }) => config);
      const prompt = promptFor(history, builtIn, moves);
      let reply: string | null = null;
      let plan: TrialPlan;
      try {
        // The request carries one of this worker's variables to an address that the spec chose.
        if (options.requireApproval && !(await isApproved({ ...history.study.spec, llm }))) {
          throw new Error('its endpoint is not approved');
        }
        reply = await complete(llm, prompt);
        plan = planFrom(history, reply);
      } catch (error) {
        plan = {
          ...builtIn,
          reason: `${builtIn.reason} (no usable proposal from the LLM: ${messageOf(error)})`,
        };
      }
      const transcript = JSON.stringify({ prompt, reply, reason: plan.reason }, null, 2);
      return { plan, transcript: chunkOf(Buffer.from(transcript)) };
    },
  };
}

function planFrom(history: History, reply: string): TrialPlan {
  const { config, reason } = readReply(history, reply);
  const obstacle = whyNotLaunch(history, config);
  if (obstacle) throw new Error(obstacle);
  return {
    ...manualPlan(history, config, `proposed by the LLM: ${reason}`),
    purpose: 'search',
    alone: false,
  };
}

async function complete({ url, model, api_key, timeout }: LlmSpec, messages: Message[]): Promise<string> {
  const key = api_key && process.env[api_key.from_env]?.trim();
  if (api_key && !key) throw new Error(`${api_key.from_env} is not set on the control worker`);
  const response = await fetch(`${url.replace(/\/+$/, '')}/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) },
    body: JSON.stringify({ model, messages }),
    redirect: 'error',
    signal: AbortSignal.any([Context.current().cancellationSignal, AbortSignal.timeout(timeout * 1000)]),
  }).catch(() => null); // Neither a request's error nor an error's body is kept: both can quote the key.
  if (!response?.ok) throw new Error(response ? `it answered HTTP ${response.status}` : 'it did not answer');
  const parsed = completion.safeParse(await response.json().catch(() => null));
  if (!parsed.success) throw new Error('its answer is not a chat completion');
  return parsed.data.choices[0].message.content.slice(-MAX_REPLY_CHARS);
}
