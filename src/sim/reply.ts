import type { ServerResponse } from 'node:http';
import type { Reply } from './live-engine.js';
import type { Completion } from './request.js';

/** The text of every token. */
const WORD = ' simulated';

let replies = 0;

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

export function replyTo(completion: Completion, response: ServerResponse): Reply {
  return (completion.stream ? streamedReply : wholeReply)(completion, response);
}

function wholeReply(completion: Completion, response: ServerResponse): Reply {
  return {
    send(_count, usage) {
      if (!usage) return;
      const text = WORD.repeat(completion.outputTokens);
      const content = completion.chat ? { message: { role: 'assistant', content: text } } : { text };
      sendJson(response, 200, {
        ...envelope(completion),
        choices: [{ index: 0, ...content, finish_reason: 'length' }],
        usage: usageOf(completion, usage.cachedTokens),
        ...(completion.handsOver && {
          kv_transfer_params: { do_remote_prefill: true, cached_tokens: usage.cachedTokens },
        }),
      });
    },
  };
}

/** Tokens that became ready together share one event, as they do from a busy vLLM. */
function streamedReply(completion: Completion, response: ServerResponse): Reply {
  const head = envelope(completion);
  const event = (fields: object): string => `data: ${JSON.stringify({ ...head, ...fields })}\n\n`;
  const choice = (content: object, finish_reason: string | null): string =>
    event({ choices: [{ index: 0, ...content, finish_reason }] });
  const tokens = (count: number, finishReason: string | null): string => {
    const text = WORD.repeat(count);
    return choice(completion.chat ? { delta: { content: text } } : { text }, finishReason);
  };
  const oneToken = tokens(1, null);
  let opening = completion.chat ? choice({ delta: { role: 'assistant', content: '' } }, null) : '';

  response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8' }).flushHeaders();
  return {
    send(count, usage) {
      if (usage) {
        const counts = event({ choices: [], usage: usageOf(completion, usage.cachedTokens) });
        response.end(
          `${opening}${tokens(count, 'length')}${completion.streamsUsage ? counts : ''}data: [DONE]\n\n`,
        );
      } else {
        response.write(opening + (count === 1 ? oneToken : tokens(count, null)));
      }
      opening = '';
    },
  };
}

function envelope({ chat, stream, model }: Completion): object {
  return {
    id: `${chat ? 'chatcmpl' : 'cmpl'}-simulated-${++replies}`,
    object: chat ? `chat.completion${stream ? '.chunk' : ''}` : 'text_completion',
    created: Math.floor(Date.now() / 1000),
    model,
  };
}

function usageOf({ inputTokens, outputTokens, prefilled }: Completion, cachedTokens: number): object {
  return {
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    prompt_tokens_details: { cached_tokens: prefilled?.cachedTokens ?? cachedTokens },
  };
}
