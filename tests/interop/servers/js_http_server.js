// js_http_server.js http|http2 [CERTIFICATES]: what http_interop_test.cc asks of every server.

const fs = require('node:fs');
const zlib = require('node:zlib');

const [, , moduleName, folder] = process.argv;
const long = JSON.stringify('x'.repeat(3000000));

function echo(request, response) {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => response.end(JSON.stringify({
    method: request.method,
    target: request.url,
    body: Buffer.concat(chunks).toString(),
    version: `HTTP/${request.httpVersion}`,
    token: request.headers.authorization ?? '',
  })));
}

const routes = {
  '/v1/long': (response) => {
    response.write(long.slice(0, 1000));
    response.end(long.slice(1000));
  },
  '/v1/gzip': (response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(zlib.gzipSync(long)),
  '/v1/empty': (response) => response.writeHead(204).end(),
  '/v1/missing': (response) => response.writeHead(404).end('"no such thing"'),
  '/v1/hints': (response) => {
    response.writeEarlyHints({ link: '</a.css>; rel=preload' });
    response.end('"after hints"');
  },
  '/v1/cut': (response) => response.write('12', () => response.destroy(new Error('cut'))),
  '/v1/hang': () => {},
};

function serve(request, response) {
  response.setHeader('content-type', 'application/json');
  const route = routes[request.url];
  route ? route(response) : echo(request, response);
}

function create() {
  if (!folder) return require(`node:${moduleName}`).createServer(serve);
  const read = (name) => fs.readFileSync(`${folder}/${name}`);
  const tls = { key: read('server.key'), cert: read('server.pem') };
  return moduleName === 'http'
    ? require('node:https').createServer(tls, serve)
    : require('node:http2').createSecureServer(tls, serve);
}

const server = create();
server.listen(0, '127.0.0.1', () => console.log(`listening on 127.0.0.1:${server.address().port}`));
