import { childrenOf, isMap } from '../support/plain-data.js';

const SECRET_NAME =
  /(^|_)((api|access|secret|private|auth|account|license)_?keys?|(hf|hub|face|api|auth|access|session|bearer)_token|secret|passw(or)?d|passphrase|authorization)$/;
/** Such names are mostly innocent around a language model (`eos-token`, `cache-key`), so the value decides. */
const DOUBTFUL_NAME = /(^|_)(token|key)$/;
const RANDOM_TEXT = /^(?=.*\d)(?=.*[a-z])[\w+=.-]{20,}$/i;
/** Among variables, `X_TOKEN` is a secret unless it holds a switch, a count, a path or a marker such as `</s>`. */
const TOKEN_VARIABLE = /^(\w+_)?(TOKEN|CREDENTIALS?)=(?!(\d{1,6}|[Tt]rue|[Ff]alse)$)[\w+=:-][\w+=:.-]*$/;
/** A Hugging Face or OpenAI-style key, or a URL with a password. */
const SECRET_TEXT = /\bhf_[A-Za-z0-9]{30}|\bsk-[A-Za-z0-9]{20}|:\/\/[^\s/:@]*:[^\s/@]+@/;

/** Whether a flag or a variable of this name holds a secret written out, at any depth of its value. */
export function holdsSecret(name: string, value: unknown): boolean {
  if (Array.isArray(value)) return value.some((item) => holdsSecret(name, item));
  if (isMap(value)) return childrenOf(value).some(([key, child]) => holdsSecret(key, child));
  if (!isWrittenOut(value)) return false;
  const words = name.toLowerCase().replace(/[^a-z0-9]+/g, '_');
  const text = String(value);
  return (
    SECRET_NAME.test(words) ||
    (DOUBTFUL_NAME.test(words) && RANDOM_TEXT.test(text)) ||
    TOKEN_VARIABLE.test(`${name}=${text}`) ||
    SECRET_TEXT.test(text) ||
    holdsSecret('', jsonIn(text))
  );
}

/** Switches and empty text hide nothing: vLLM's bare `--hf-token` means the saved login. */
export function isWrittenOut(value: unknown): value is string | number {
  return typeof value === 'number' || (typeof value === 'string' && value !== '');
}

/** Engines take maps as JSON text too. */
function jsonIn(text: string): unknown {
  const pairs = text.startsWith('{') ? text.matchAll(/"([\w.-]+)"\s*:\s*"([^"]*)"/g) : [];
  return Object.fromEntries([...pairs].map(([, key = '', value]) => [key, value]));
}

/** The settings among a command's words: `NAME=value`, `--flag=value` and `--flag value`. Other words have no name. */
export function settingsIn(words: string[]): { index: number; name: string; value: string }[] {
  const parts = words.flatMap((word, index) => word.split(/\s+/).map((text) => ({ index, text })));
  return parts.flatMap(({ index, text }, at) => {
    const [, name, value] = /^(?:--env=)?([\w.-]+)=(.*)$/.exec(text) ?? [];
    const before = parts[at - 1]?.text ?? '';
    const flag = /^-[\w.-]+$/.test(before) && !text.startsWith('-') ? before : '';
    const settings = [{ index, name: flag, value: text }, ...(name && value ? [{ index, name, value }] : [])];
    // A wrapper's own shell fills in `$NAME` on the host.
    return settings.filter((setting) => !/^"?\$/.test(setting.value));
  });
}
