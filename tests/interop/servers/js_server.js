// Runs in a test's folder of files, where Bazel has put the packages and the .proto files.

const fs = require('node:fs');
const fromPackages = require('node:module').createRequire(fs.realpathSync('../grpc_js/package.json'));
const grpc = fromPackages('@grpc/grpc-js');
const loader = fromPackages('@grpc/proto-loader');

const zeros = (size) => ({ payload: { body: Buffer.alloc(size) } });

// Sends the headers that were asked for, and returns the trailers.
function echoMetadata(call) {
  const copy = (key) => {
    const metadata = new grpc.Metadata();
    for (const value of call.metadata.get(key)) metadata.add(key, value);
    return metadata;
  };
  if (call.metadata.get('x-grpc-test-echo-initial').length > 0) {
    call.sendMetadata(copy('x-grpc-test-echo-initial'));
  }
  return copy('x-grpc-test-echo-trailing-bin');
}

function errorAskedFor({ responseStatus: asked }) {
  return asked?.code ? { code: asked.code, details: asked.message } : null;
}

function answer(call, request) {
  for (const { size } of request.responseParameters) call.write(zeros(size));
  const error = errorAskedFor(request);
  if (error) call.emit('error', error);
}

const handlers = {
  emptyCall(call, reply) {
    reply(null, {});
  },
  unaryCall(call, reply) {
    reply(errorAskedFor(call.request), zeros(call.request.responseSize), echoMetadata(call));
  },
  streamingOutputCall(call) {
    answer(call, call.request);
    call.end();
  },
  streamingInputCall(call, reply) {
    let total = 0;
    call.on('data', (request) => (total += request.payload?.body.length ?? 0));
    call.on('end', () => reply(null, { aggregatedPayloadSize: total }));
  },
  fullDuplexCall(call) {
    const trailers = echoMetadata(call);
    call.on('data', (request) => answer(call, request));
    call.on('end', () => call.end(trailers));
  },
};

function credentials(folder) {
  if (!folder) return grpc.ServerCredentials.createInsecure();
  const read = (name) => fs.readFileSync(`${folder}/${name}`);
  return grpc.ServerCredentials.createSsl(null, [
    { private_key: read('server.key'), cert_chain: read('server.pem') },
  ]);
}

const protos = loader.loadSync('grpc/testing/test.proto', {
  includeDirs: ['../grpc_proto'],
  defaults: true,
});
const server = new grpc.Server();
server.addService(protos['grpc.testing.TestService'], handlers);
server.bindAsync('127.0.0.1:0', credentials(process.argv[2]), (error, port) => {
  if (error) throw error;
  console.log(`listening on 127.0.0.1:${port}`);
});
