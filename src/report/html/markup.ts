import { isEmpty, type Section } from '../markdown.js';
import { plainLines } from '../text.js';

/** Markup that is safe as it is. Any other value in a template is text. */
export class Html {
  constructor(readonly source: string) {}
}

export type Content = Html | string | number | null | undefined | false | Content[];

export function markup(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(parts.map((part, index) => part + sourceOf(values[index])).join(''));
}

function sourceOf(content: Content): string {
  if (content instanceof Html) return content.source;
  if (Array.isArray(content)) return content.map(sourceOf).join('');
  if (content === null || content === undefined || content === false) return '';
  return plainLines(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function sectionHtml(section: Section): Content {
  const { title, table = [], lines = [] } = section;
  return !isEmpty(section) && titled(title, [tableHtml(table), listHtml(lines)]);
}

export function titled(title: string, content: Content): Html {
  return markup`<section><h2>${title}</h2>${content}</section>\n`;
}

/** The first row is the heading. */
export function tableHtml([head = [], ...body]: string[][]): Content {
  if (body.length === 0) return null;
  const rows = body.map((row) => markup`<tr>${row.map((cell) => markup`<td>${cell}</td>`)}</tr>`);
  const heading = markup`<tr>${head.map((cell) => markup`<th>${cell}</th>`)}</tr>`;
  return markup`<div class="scroll"><table><thead>${heading}</thead><tbody>${rows}</tbody></table></div>`;
}

export function listHtml(lines: string[]): Content {
  return lines.length > 0 && markup`<ul>${lines.map((line) => markup`<li>${line}</li>`)}</ul>`;
}

/** Its lines wrap between words, and never at a flag's hyphens. */
export function commandHtml(command: string): Html {
  const words = command.split(/(\s+)/).map((word) => (word.trim() ? markup`<code>${word}</code>` : word));
  return markup`<pre>${words}</pre>`;
}
