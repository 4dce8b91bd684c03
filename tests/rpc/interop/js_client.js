// js_client.js ADDRESS [CA_FILE]: gRPC's interop cases from grpc-js. It runs in a test's folder of
// files, where Bazel has put the packages and the .proto files.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const fromPackages = require('node:module').createRequire(fs.realpathSync('../grpc_js/package.json'));
const grpc = fromPackages('@grpc/grpc-js');
const loader = fromPackages('@grpc/proto-loader');

const [address, caFile] = process.argv.slice(2);
const { testing } = grpc.loadPackageDefinition(
  loader.loadSync('grpc/testing/test.proto', { includeDirs: ['../grpc_proto'] }),
).grpc;

function connect(Service, options = {}) {
  const credentials = caFile
    ? grpc.credentials.createSsl(fs.readFileSync(caFile))
    : grpc.credentials.createInsecure();
  return new Service(address, credentials, { 'grpc.ssl_target_name_override': 'localhost', ...options });
}

const client = connect(testing.TestService);
const gzipClient = connect(testing.TestService, {
  'grpc.default_compression_algorithm': grpc.compressionAlgorithms.gzip,
});
const NO_COMPRESSION = 2; // A flag of write().
const REQUEST_SIZES = [27182, 8, 1828, 45904];
const REPLY_SIZES = [31415, 9, 2653, 58979];

const zeros = (size) => ({ body: Buffer.alloc(size) });
const large = { responseSize: 314159, payload: zeros(271828) };
const asking = (...sizes) => ({ responseParameters: sizes.map((size) => ({ size })) });

// Starts a call, and adds `ended`: a promise of its status, with its headers and its replies.
function start(stub, method, ...args) {
  const seen = { replies: [] };
  const isStream = stub[method].responseStream;
  if (!isStream) args.push((error, reply) => error || seen.replies.push(reply));
  const call = stub[method](...args);
  call.on('metadata', (headers) => (seen.headers = headers));
  call.on('data', (reply) => seen.replies.push(reply));
  const drained = new Promise((done) => (isStream ? call.on('end', done).on('error', done) : done()));
  const status = new Promise((done) => call.on('status', done));
  call.ended = drained.then(() => status).then((end) => ({ ...seen, ...end }));
  return call;
}

async function expectEnd(call, code, replySizes) {
  const end = await call.ended;
  assert.equal(end.code, code, `${grpc.status[end.code]}: ${end.details}`);
  if (replySizes) {
    assert.deepEqual(end.replies.map((reply) => reply.payload), replySizes.map(zeros));
  }
  return end;
}

const { OK, CANCELLED, UNKNOWN, INVALID_ARGUMENT, DEADLINE_EXCEEDED, UNIMPLEMENTED } = grpc.status;

const cases = {
  empty_unary: () => expectEnd(start(client, 'emptyCall', {}), OK),
  large_unary: () => expectEnd(start(client, 'unaryCall', large), OK, [314159]),
  async client_compressed_unary() {
    const request = { ...large, expectCompressed: { value: true } };
    await expectEnd(start(client, 'unaryCall', request), INVALID_ARGUMENT);
    await expectEnd(start(gzipClient, 'unaryCall', request), OK, [314159]);
  },
  async server_compressed_unary() {
    for (const value of [true, false]) {
      await expectEnd(start(client, 'unaryCall', { ...large, responseCompressed: { value } }), OK, [314159]);
    }
  },
  async client_streaming() {
    const call = start(client, 'streamingInputCall');
    for (const size of REQUEST_SIZES) call.write({ payload: zeros(size) });
    call.end();
    assert.deepEqual((await expectEnd(call, OK)).replies, [{ aggregatedPayloadSize: 74922 }]);
  },
  async client_compressed_streaming() {
    const compressed = { payload: zeros(27182), expectCompressed: { value: true } };
    await expectEnd(start(client, 'streamingInputCall').end(compressed), INVALID_ARGUMENT);
    const call = start(gzipClient, 'streamingInputCall');
    call.write(compressed);
    call.end({ payload: zeros(45904) }, NO_COMPRESSION);
    assert.deepEqual((await expectEnd(call, OK)).replies, [{ aggregatedPayloadSize: 73086 }]);
  },
  server_streaming: () =>
    expectEnd(start(client, 'streamingOutputCall', asking(...REPLY_SIZES)), OK, REPLY_SIZES),
  server_compressed_streaming() {
    const responseParameters = [
      { size: 31415, compressed: { value: true } },
      { size: 92653, compressed: { value: false } },
    ];
    return expectEnd(start(client, 'streamingOutputCall', { responseParameters }), OK, [31415, 92653]);
  },
  async ping_pong() {
    const call = start(client, 'fullDuplexCall');
    for (const [i, size] of REQUEST_SIZES.entries()) {
      call.write({ ...asking(REPLY_SIZES[i]), payload: zeros(size) });
      await once(call, 'data');
    }
    await expectEnd(call.end(), OK, REPLY_SIZES);
  },
  empty_stream: () => expectEnd(start(client, 'fullDuplexCall').end(), OK, []),
  async custom_metadata() {
    const [header, trailer] = ['x-grpc-test-echo-initial', 'x-grpc-test-echo-trailing-bin'];
    const metadata = new grpc.Metadata();
    metadata.add(header, 'test_initial_metadata_value');
    metadata.add(trailer, Buffer.from('ababab', 'hex'));
    for (const call of [
      start(client, 'unaryCall', large, metadata),
      start(client, 'fullDuplexCall', metadata).end({ ...asking(314159), payload: large.payload }),
    ]) {
      const end = await expectEnd(call, OK, [314159]);
      assert.deepEqual(end.headers.get(header), metadata.get(header));
      assert.deepEqual(end.metadata.get(trailer), metadata.get(trailer));
    }
  },
  async status_code_and_message() {
    const request = { responseStatus: { code: UNKNOWN, message: 'test status message' } };
    for (const call of [start(client, 'unaryCall', request), start(client, 'fullDuplexCall').end(request)]) {
      assert.equal((await expectEnd(call, UNKNOWN)).details, 'test status message');
    }
  },
  async special_status_message() {
    const message = '\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈\t\n';
    const call = start(client, 'unaryCall', { responseStatus: { code: UNKNOWN, message } });
    assert.equal((await expectEnd(call, UNKNOWN)).details, message);
  },
  unimplemented_method: () => expectEnd(start(client, 'unimplementedCall', {}), UNIMPLEMENTED),
  unimplemented_service: () =>
    expectEnd(start(connect(testing.UnimplementedService), 'unimplementedCall', {}), UNIMPLEMENTED),
  cancel_after_begin() {
    const call = start(client, 'streamingInputCall');
    call.cancel();
    return expectEnd(call, CANCELLED);
  },
  async cancel_after_first_response() {
    const call = start(client, 'fullDuplexCall');
    call.write({ ...asking(31415), payload: zeros(27182) });
    await once(call, 'data');
    call.cancel();
    await expectEnd(call, CANCELLED, [31415]);
  },
  timeout_on_sleeping_server() {
    const call = start(client, 'fullDuplexCall', { deadline: Date.now() + 1 });
    call.write({ payload: zeros(27182) });
    return expectEnd(call, DEADLINE_EXCEEDED);
  },
};

(async () => {
  for (const [name, run] of Object.entries(cases)) {
    await run();
    console.log('passed', name);
  }
  process.exit(0);
})();
