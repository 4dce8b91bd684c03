#pragma once

// All of fanout but the headers that bring in Asio, grpc++ or Beast, and the fakes for tests.
// IWYU pragma: begin_exports
#include "fanout/client/method.h"
#include "fanout/loop/clock.h"
#include "fanout/loop/error.h"
#include "fanout/loop/event.h"
#include "fanout/loop/local.h"
#include "fanout/loop/log.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/metadata.h"
#include "fanout/loop/offload.h"
#include "fanout/loop/options.h"
#include "fanout/loop/queue.h"
#include "fanout/loop/scope.h"
#include "fanout/loop/semaphore.h"
#include "fanout/proxy/combinators.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/proxy.h"
#include "fanout/proxy/task.h"
#include "fanout/proxy/task_group.h"
#include "fanout/web/cookie.h"
#include "fanout/web/headers.h"
#include "fanout/web/http_error.h"
#include "fanout/web/request.h"
#include "fanout/web/sink.h"
#include "fanout/web/url.h"
// IWYU pragma: end_exports
