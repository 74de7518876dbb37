import http from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { urlToHttpOptions } from 'node:url';

const CONNECT_TIMEOUT_MS = 5000;

export function transportFor(url: string): Pick<typeof http, 'request'> {
  return url.startsWith('https:') ? https : http;
}

export function authorization(apiKey: string | null): Record<string, string> {
  return apiKey === null ? {} : { authorization: `Bearer ${apiKey}` };
}

/** The start of a body, as far as it arrives. */
export function readBody(response: http.IncomingMessage, maxCharacters: number): Promise<string> {
  return new Promise((resolve) => {
    let body = '';
    response.setEncoding('utf8');
    response.on('data', (text: string) => {
      body += text;
      if (body.length > maxCharacters) response.destroy();
    });
    response.on('close', () => resolve(body));
  });
}

export function addressOf(url: string): { host: string; port: number; secure: boolean } {
  const { hostname, port, protocol } = urlToHttpOptions(new URL(url));
  const secure = protocol === 'https:';
  return { host: hostname!, port: Number(port ?? (secure ? 443 : 80)), secure };
}

/** Why no connection to the URL's port can be opened, as an error code. Null if one can. */
export function connectionFault(url: string): Promise<string | null> {
  const { host, port } = addressOf(url);
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: CONNECT_TIMEOUT_MS });
    const settle = (fault: string | null) => {
      socket.destroy();
      resolve(fault);
    };
    socket.on('connect', () => settle(null));
    socket.on('timeout', () => settle('ETIMEDOUT'));
    socket.on('error', (error: NodeJS.ErrnoException) => settle(error.code ?? error.message));
  });
}
