import { moment } from '../text.js';
import { type Content, Html, markup } from './markup.js';

const STYLE = new Html(`
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2128; --faint: #636c76; --rule: #d8dee4; --tint: #f4f6f8; }
@media (prefers-color-scheme: dark) {
  :root { --paper: #14181d; --ink: #e3e8ee; --faint: #9aa5b1; --rule: #363e48; --tint: #1e242b; }
}
body { max-width: 1140px; margin: 0 auto; padding: 24px 20px 48px; background: var(--paper); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin: 0 0 8px; font-size: 26px; }
h2 { margin: 28px 0 8px; padding-bottom: 4px; border-bottom: 1px solid var(--rule); font-size: 17px; }
h3 { margin: 14px 0 4px; font-size: 14px; }
p, ul { margin: 6px 0; }
header p:first-of-type { font-size: 19px; }
.badge { margin-left: 10px; padding: 3px 10px; border-radius: 5px; background: #8a6100; color: #fff; font-size: 14px;
  vertical-align: middle; text-transform: uppercase; white-space: nowrap; }
.PASS, .DONE, .completed { background: #1a7f37; }
.FAIL, .BROKE, .failed { background: #c62828; }
.faint, footer, figcaption span, th { color: var(--faint); font-size: 13px; font-weight: normal; }
footer { margin-top: 32px; }
pre { margin: 6px 0; padding: 10px 12px; border-radius: 5px; background: var(--tint); font-size: 13px; white-space: pre-wrap; }
pre code { white-space: nowrap; }
pre, .scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 22px 4px 0; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(460px, 100%), 1fr)); gap: 18px 28px; }
figure { margin: 0; }
figcaption { font-size: 14px; font-weight: 600; }
figcaption span { display: block; }
figure svg { width: 100%; }
.key { display: inline-block; margin-right: 12px; font-size: 12px; }
.key i { display: inline-block; width: 10px; height: 10px; margin-right: 4px; border-radius: 2px; }
details { border-bottom: 1px solid var(--rule); }
details > div { padding: 0 0 16px 18px; }
summary { padding: 6px 0; cursor: pointer; }
summary b { display: inline-block; min-width: 5.5em; }
summary span { display: inline-block; min-width: 17em; margin-right: 1em; }
`);

export interface Page {
  name: string;
  /** One word for how it stands. */
  status: string;
  simulated: boolean;
  lead: string[];
  workflowUrl: string | null;
  drawnAt: string;
  body: Content;
}

/** One file, which runs no script and fetches nothing. */
export function pageHtml({ name, status, simulated, lead, workflowUrl, drawnAt, body }: Page): string {
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${name}: ${status}${simulated && ' (simulated)'}</title>
<style>${STYLE}</style>
</head>
<body>
<header>
<h1>${name} <span class="badge ${status}">${status}</span>${simulated && markup` <span class="badge">simulated</span>`}</h1>
${lead.map((line) => markup`<p>${line}</p>`)}
${workflowUrl && markup`<p><a href="${workflowUrl}">Open in the Temporal UI</a></p>`}
</header>
<main>${body}</main>
<footer>Drawn by redline at ${moment(drawnAt)}.</footer>
</body>
</html>
`.source;
}
