import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { scratchFolder } from '../support/files.js';

const UNAUTHENTICATED = '16';

/** A private CA, and certificates from it for a server on loopback and for a client. */
export function makeCertificates() {
  const dir = scratchFolder();
  const make = (name, ...extra) => {
    const [cert, key] = [join(dir, `${name}.pem`), join(dir, `${name}.key`)];
    const request = 'req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1'.split(' ');
    execFileSync('openssl', [...request, '-subj', `/CN=${name}`, '-out', cert, '-keyout', key, ...extra], {
      stdio: 'pipe',
    });
    return { cert, key };
  };
  const ca = make('ca');
  const signed = ['-CA', ca.cert, '-CAkey', ca.key, '-addext', 'basicConstraints=CA:FALSE'];
  return {
    ca,
    server: make('server', ...signed, '-addext', 'subjectAltName=DNS:temporal.test'),
    client: make('client', ...signed),
  };
}

/** Stands for a secured cluster: passes gRPC on to `upstream` only over mutual TLS and with the API key. */
export async function startGateway(upstream, { ca, server: own }, apiKey) {
  const temporal = connect(`http://${upstream}`).on('error', () => {});
  const [cert, key] = [readFileSync(own.cert), readFileSync(own.key)];
  const server = createSecureServer({ cert, key, ca: readFileSync(ca.cert), requestCert: true });
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers.authorization === `Bearer ${apiKey}`)
      return forward(stream, temporal.request({ ...headers, ':scheme': 'http' }));
    const refusal = { 'grpc-status': UNAUTHENTICATED, 'grpc-message': 'wrong API key' };
    stream.respond({ 'content-type': 'application/grpc', ...refusal }, { endStream: true });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${server.address().port}`,
    stop() {
      temporal.destroy();
      server.close();
    },
  };
}

function forward(stream, call) {
  let trailers = {};
  stream.pipe(call.on('error', () => stream.close()));
  stream.on('close', () => call.close()).on('wantTrailers', () => stream.sendTrailers(trailers));
  call.on('trailers', (received) => (trailers = received));
  call.on('response', (headers) => {
    if (stream.closed) return;
    if ('grpc-status' in headers) return stream.respond(headers, { endStream: true });
    stream.respond(headers, { waitForTrailers: true });
    call.pipe(stream);
  });
}
