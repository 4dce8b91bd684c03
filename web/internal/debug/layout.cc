#include "fanout/web/internal/debug/layout.h"

namespace fanout::web::internal {
namespace {

// On a narrow screen a row of the waterfall wraps: its name and time share a line, and its bar and
// its notes take a line each.
constexpr std::string_view kStyle = R"(<style>
body{font:14px/1.4 system-ui,sans-serif;color:#1f2933;background:#fff;max-width:1180px;margin:20px auto;padding:0 24px;overflow-wrap:anywhere}
h1{font-size:21px;margin:8px 0 2px}h2{font-size:16px;margin:22px 0 6px}h3{font-size:14px;margin:0}a{color:#2458b3}
:focus-visible{outline:2px solid #2458b3;outline-offset:2px}
small,.soft{color:#5b6773}.trouble{color:#a3160b;font-weight:600}
summary{cursor:pointer}li{margin:4px 0}code{font-size:13px}
section{border-top:1px solid #e6eaee;padding:10px 0}section p,section ol{margin:2px 0}
table{border-collapse:collapse;width:100%}th{font-weight:500;text-align:left}th,td{padding:4px 14px 4px 0}
tbody tr{border-top:1px solid #e6eaee}.number{text-align:right;white-space:nowrap}.word{overflow-wrap:normal}
.verdict{font-size:17px;margin:0 0 10px}.verdict,.critical th,.critical .held{color:#c2310f;font-weight:600}
.waterfall th,.place{overflow-wrap:break-word;max-width:260px}.waterfall th{min-width:150px}h1 small{display:inline-block}.axis{width:42%;min-width:260px}.notes{width:32%}
svg{display:block;width:100%;height:20px;overflow:visible}text{font-size:12px;fill:#5b6773}
.bar{fill:#cfdcee;background:#cfdcee}.still{fill:#4776b8;background:#4776b8}
.critical .bar{fill:#f9cdbf}.critical .still,i.hot{fill:#dd3f17;background:#dd3f17}
.coroutine .bar{fill:#35404b}.coroutine .still,i.waiting{fill:#c3cad1;background:#c3cad1}.coroutine rect{y:8px;height:5px}
.unsent{fill:none;stroke:#7b8794;stroke-dasharray:3 2}i.unsent{outline:1px dashed #7b8794;outline-offset:-1px}
.attempt{fill:#1f2933}.flush{fill:#1d8a55;background:#1d8a55}
.legend span{display:inline-block;margin-right:18px}i{display:inline-block;width:22px;height:10px;margin-right:6px}
@media(max-width:860px){
body{padding:0 14px}th,td{padding-right:8px}nav a,td a,summary{padding-block:4px}nav a,td a{display:inline-block}
.waterfall,.waterfall thead,.waterfall tbody{display:block}
.waterfall tr{display:flex;flex-wrap:wrap;align-items:baseline;column-gap:8px;padding:4px 0}
.waterfall th,.waterfall td{padding:0;min-width:0;max-width:100%}text:nth-of-type(even){display:none}.waterfall td:empty{display:none}.waterfall .number{margin-left:auto}
.waterfall .axis,.waterfall .notes{order:1;width:100%;min-width:0}
}
</style>)";

}  // namespace

void set_debug_headers(Page& page) {
  page.header("Cache-Control", "no-store");
  page.header("Content-Security-Policy",
              "default-src 'none'; style-src 'unsafe-inline'; img-src data:");
}

void begin_debug_page(Page& page, std::string_view title) {
  page.html(R"(<!doctype html><html lang="en"><meta charset="utf-8"><title>{}</title>)", title);
  page.unsafe_raw(R"(<meta name="viewport" content="width=device-width,initial-scale=1">)"
                  R"(<link rel="icon" href="data:,">)");
  page.unsafe_raw(kStyle);
  page.html("<main>");
}

}  // namespace fanout::web::internal
