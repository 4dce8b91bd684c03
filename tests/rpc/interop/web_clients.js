// The cases of browser_test.cc, which run in Chromium. Each throws if something is wrong.

import { create, createFileRegistry, fromBinary, toBinary } from '@bufbuild/protobuf';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { Code, createClient, decodeBinaryHeader, encodeBinaryHeader } from '@connectrpc/connect';
import { createConnectTransport, createGrpcWebTransport } from '@connectrpc/connect-web';
import { GrpcWebClientBase, MethodDescriptor } from 'grpc-web';
import descriptors from './descriptors.bin';

const registry = createFileRegistry(fromBinary(FileDescriptorSetSchema, descriptors));
const TestService = registry.getService('grpc.testing.TestService');
const [HEADER, TRAILER] = ['x-grpc-test-echo-initial', 'x-grpc-test-echo-trailing-bin'];
const METADATA = { [HEADER]: 'a value', [TRAILER]: encodeBinaryHeader(new Uint8Array([171, 171])) };
const MESSAGE = '\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈\t\n';
const REPLY_SIZES = [31415, 9, 2653, 58979];

const zeros = (size) => ({ body: new Uint8Array(size) });
const large = { responseSize: 314159, payload: zeros(271828) };
const asking = (...sizes) => ({ responseParameters: sizes.map((size) => ({ size })) });
const sizeOf = (reply) => reply.payload.body.length;
// Its second reply never comes, so the first is seen only if replies stream.
const stalling = { responseParameters: [{ size: 5 }, { size: 1, intervalUs: 2e9 }] };

function expect(got, want) {
  const [a, b] = [got, want].map((value) => JSON.stringify(value));
  if (a !== b) throw new Error(`got ${a}, want ${b}`);
}

async function expectFailure(promise, code) {
  const error = await promise.then(() => ({ message: 'no failure' }), (thrown) => thrown);
  if (error.code !== code) throw new Error(`got ${error.code} (${error.message}), want ${code}`);
  return error;
}

function expectMetadata(header, trailer) {
  expect(header, METADATA[HEADER]);
  expect([...decodeBinaryHeader(trailer)], [171, 171]);
}

async function connectCases(transport) {
  const client = createClient(TestService, transport);
  const readAll = async (request, options, sizes = []) => {
    for await (const reply of client.streamingOutputCall(request, options)) sizes.push(sizeOf(reply));
    return sizes;
  };
  await client.emptyCall({});

  for (const call of [
    async (options) => expect(sizeOf(await client.unaryCall(large, options)), 314159),
    async (options) => expect(await readAll(asking(...REPLY_SIZES), options), REPLY_SIZES),
  ]) {
    let header, trailer;
    await call({
      headers: METADATA,
      onHeader: (headers) => (header = headers.get(HEADER)),
      onTrailer: (trailers) => (trailer = trailers.get(TRAILER)),
    });
    expectMetadata(header, trailer);
  }

  const failing = { responseStatus: { code: Code.NotFound, message: MESSAGE }, payload: zeros(3) };
  const sizes = [];
  for (const call of [
    () => client.unaryCall(failing),
    () => readAll(failing),
    () => readAll({ ...failing, ...asking(7) }, {}, sizes),
  ]) {
    const error = await expectFailure(call(), Code.NotFound);
    expect(error.rawMessage, MESSAGE);
    expect(error.findDetails(registry).map((detail) => detail.body.length), [3]);
  }
  expect(sizes, [7]);

  await expectFailure(client.unimplementedCall({}), Code.Unimplemented);
  await expectFailure(readAll(stalling, { timeoutMs: 50 }), Code.DeadlineExceeded);
  const tooLarge = { payload: zeros((1 << 20) + 1) };
  await expectFailure(client.unaryCall(tooLarge), Code.ResourceExhausted);

  const leaving = new AbortController();
  const replies = client.streamingOutputCall(stalling, { signal: leaving.signal })[Symbol.asyncIterator]();
  expect(sizeOf((await replies.next()).value), 5);
  leaving.abort();
  await expectFailure(replies.next(), Code.Canceled);
}

async function grpcWebCases(baseUrl, format) {
  const client = new GrpcWebClientBase({ format });
  // Gives a promise of the call's end. `onReply` is given the call.
  const call = (name, request, metadata = {}, onReply = () => {}) => {
    const { input, output, methodKind, name: method } = TestService.method[name];
    const path = `/${TestService.typeName}/${method}`;
    const descriptor = new MethodDescriptor(path, methodKind, Object, Object,
      (message) => toBinary(input, create(input, message)),
      (bytes) => fromBinary(output, bytes));
    const seen = { sizes: [] };
    return new Promise((resolve, reject) => {
      const stream = client.serverStreaming(baseUrl + path, request, metadata, descriptor);
      stream.on('metadata', (headers) => (seen.headers = headers));
      stream.on('data', (reply) => {
        seen.sizes.push(sizeOf(reply));
        onReply(stream);
      });
      stream.on('status', (status) => (seen.trailers = status.metadata));
      stream.on('error', reject);
      stream.on('end', () => resolve(seen));
    });
  };
  for (const [name, request, sizes] of [
    ['unaryCall', large, [314159]],
    ['streamingOutputCall', asking(...REPLY_SIZES), REPLY_SIZES],
  ]) {
    const end = await call(name, request, METADATA);
    expect(end.sizes, sizes);
    expectMetadata(end.headers[HEADER], end.trailers[TRAILER]);
    const failing = { ...request, responseStatus: { code: Code.NotFound, message: MESSAGE } };
    failing.payload = undefined;
    expect((await expectFailure(call(name, failing), Code.NotFound)).message, MESSAGE);
  }
  await expectFailure(call('unimplementedCall', {}), Code.Unimplemented);
  await expectFailure(call('unaryCall', { payload: zeros((1 << 20) + 1) }), Code.ResourceExhausted);
  // This client streams only in text.
  if (format === 'text') {
    (await new Promise((resolve, reject) => call('streamingOutputCall', stalling, {}, resolve).catch(reject))).cancel();
  }
}

globalThis.cases = {
  async connect(baseUrl) {
    for (const useBinaryFormat of [false, true]) {
      await connectCases(createConnectTransport({ baseUrl, useBinaryFormat }));
    }
  },
  async connectByGet(baseUrl) {
    const Health = registry.getService('grpc.health.v1.Health');
    // Health's own file does not say that a check has no side effects.
    Health.method.check.idempotency = 1;
    const methods = [];
    const fetch = (url, init) => methods.push(init.method) && globalThis.fetch(url, init);
    for (const useBinaryFormat of [false, true]) {
      const transport = createConnectTransport({ baseUrl, useBinaryFormat, useHttpGet: true, fetch });
      const client = createClient(Health, transport);
      expect((await client.check({ service: TestService.typeName })).status, 1);
      await expectFailure(client.check({ service: 'no such+service?' }), Code.NotFound);
    }
    expect(methods, ['GET', 'GET', 'GET', 'GET']);
  },
  async connectOverGrpcWeb(baseUrl) {
    for (const useBinaryFormat of [false, true]) {
      await connectCases(createGrpcWebTransport({ baseUrl, useBinaryFormat }));
    }
  },
  async grpcWeb(baseUrl) {
    for (const format of ['text', 'binary']) await grpcWebCases(baseUrl, format);
  },
};
