#include "fanout/web/internal/fill.h"

#include <absl/strings/escaping.h>

#include "fanout/web/internal/escape.h"
#include "fanout/web/internal/text.h"

namespace fanout::web::internal {
namespace {

constexpr std::string_view kScriptEnd = "</script>";
constexpr std::string_view kCall = "$fo(";

// A fill is sent wherever the page happens to stand, perhaps in a table, <select> or <svg>. So the
// part travels as a string, which is parsed in the context of its markers, and no script has a <.
constexpr std::string_view kFunction =
    "{let d=document,M=new Map,T=[],"
    // Indexes the markers.
    "S=()=>{M.clear();for(let w=d.createTreeWalker(d,128),n;n=w.nextNode();)"
    R"(if(/^\/?fo:\d+$/.test(n.data))M.set(n.data,n)};)"
    "self.$fo=(i,h)=>{d.currentScript.remove();if(!M.get('/fo:'+i)?.isConnected)S();"
    "let s=M.get('fo:'+i),e=M.get('/fo:'+i),r=new Range,"
    R"(t=/\x3c(\w+)/.exec(h)?.[1].toLowerCase();if(!s||!e)return;)"
    // Markers that came before an implied <body> belong in it, unless the part is for the head.
    "if(!d.body?.contains(s))if(d.body?.contains(e)||!/^(title|meta|link|style|script)$/.test(t)){"
    R"(if(!d.body)d.write('\x3cbody>');)"
    "d.body.prepend(...[...M.values()].filter(n=>!d.body.contains(n)))}"
    "r.setStartAfter(s);r.setEndBefore(e);r.deleteContents();r.selectNode(e);"
    "let f=r.createContextualFragment(h),p=e.parentNode;"
    // Remembers each implied <tbody> that the placeholder or the part brought with it.
    "if(p.localName=='table'){if(t=='tr')T.push(f.querySelector('tbody'))}"
    "else if(p!=s.parentNode)if(p.localName=='tbody')T.push(p);"
    "e.before(f)};"
    // At the end the markers go, and rows that one parse would have kept together are joined.
    "d.addEventListener('DOMContentLoaded',()=>{S();M.forEach(n=>n.remove());for(let t of T){"
    "for(let n;n=t.nextSibling;)if(n.nodeType!=1)t.append(n);"
    "else if(n.localName!='tbody'||n.hasAttributes())break;"
    "else{t.append(...n.childNodes);n.remove()}"
    "if(!t.firstElementChild)t.replaceWith(...t.childNodes)}});"
    "d.currentScript.remove()}";

void open_script(std::string& out, std::string_view nonce) {
  out += "<script";
  if (!nonce.empty()) {
    out += " nonce=\"";
    append_html(out, nonce);
    out += '"';
  }
  out += '>';
}

void fill(std::string& page, std::string_view call) {
  call.remove_prefix(kCall.size());
  const std::size_t id = std::stoul(std::string(take_until(call, ',')));
  std::string html;
  // CUnescape reads \x3ca as one escape; JavaScript reads two digits.
  std::string quoted(call.substr(1, call.size() - 3));
  for (std::size_t at = 0; (at = quoted.find('\\', at)) != std::string::npos; at += 2) {
    if (quoted[at + 1] == 'x') quoted.replace(at + 1, 3, "074");
  }
  absl::CUnescape(quoted, &html);
  const std::string opening = opening_marker(id);
  const std::size_t begin = page.find(opening) + opening.size();
  page.replace(begin, page.find(closing_marker(id), begin) - begin, html);
}

void erase_markers(std::string& page, std::string_view prefix) {
  for (std::size_t at = 0; (at = page.find(prefix, at)) != std::string::npos;) {
    page.erase(at, page.find('>', at) + 1 - at);
  }
}

}  // namespace

std::string opening_marker(std::size_t id) { return "<!--fo:" + std::to_string(id) + "-->"; }
std::string closing_marker(std::size_t id) { return "<!--/fo:" + std::to_string(id) + "-->"; }

void append_fill_function(std::string& out, std::string_view nonce) {
  open_script(out, nonce);
  out.append(kFunction).append(kScriptEnd);
}

void append_fill(std::string& out, std::string_view nonce, std::size_t id, std::string_view html) {
  open_script(out, nonce);
  out.append(kCall).append(std::to_string(id)).append(",\"");
  append_script_string(out, html);
  out.append("\")").append(kScriptEnd);
}

std::string apply_fills(std::string_view streamed) {
  std::string page;
  while (true) {
    const std::size_t tag = streamed.find("<script");
    const std::size_t end = streamed.find(kScriptEnd, tag);
    if (end == std::string_view::npos) break;
    const std::size_t begin = streamed.find('>', tag) + 1;
    const std::string_view code = streamed.substr(begin, end - begin);
    const bool is_data = streamed.substr(tag).starts_with("<script type=");
    const bool is_fill = !is_data && code.starts_with(kCall);
    const bool is_ours = is_fill || code == kFunction;
    page += streamed.substr(0, is_ours ? tag : end + kScriptEnd.size());
    if (is_fill) fill(page, code);
    streamed.remove_prefix(end + kScriptEnd.size());
  }
  page += streamed;
  erase_markers(page, "<!--fo:");
  erase_markers(page, "<!--/fo:");
  return page;
}

}  // namespace fanout::web::internal
