#include "fanout/web/internal/page/fill.h"

#include <absl/strings/str_cat.h>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/html/escape.h"

namespace fanout::web::internal {
namespace {

// A fill is sent wherever the page happens to stand, perhaps in a table, <select> or <svg>. So the
// part travels as a string, which is parsed in the context of its markers, and no script has a <.
constexpr std::string_view kFunctions =
    "{let d=document,M=new Map,T=[],"
    // Indexes the markers, to find those that came in a fill.
    "S=()=>{for(let w=d.createTreeWalker(d,128),n;n=w.nextNode();)"
    R"(if(/^\/?fo:\d+$/.test(n.data))M.set(n.data,n)};)"
    // Puts markers where the calling script stands.
    "self.$fm=(...a)=>d.currentScript.replaceWith(...a.map(n=>M.set(n,new Comment(n)).get(n)));"
    "self.$fp=(i,h)=>{$fm('fo:'+i,'/fo:'+i);if(h)$fo(i,h)};"
    "self.$fo=(i,h)=>{d.currentScript.remove();if(!M.get('/fo:'+i)?.isConnected)S();"
    "let s=M.get('fo:'+i),e=M.get('/fo:'+i),r=new Range,"
    R"(t=/\x3c(\w+)/.exec(h)?.[1].toLowerCase();if(!s||!e)return;)"
    // Markers that came before an implied <body> belong in it, unless the part is for the head.
    "if(!d.body?.contains(s))if(d.body?.contains(e)||!/^(title|meta|link|style|script)$/.test(t)){"
    R"(if(!d.body)d.write('\x3cbody>');)"
    "d.body.prepend(...[...M.values()].filter(n=>n.isConnected&&!d.body.contains(n)))}"
    "r.setStartAfter(s);r.setEndBefore(e);r.deleteContents();r.selectNode(e);"
    "let f=r.createContextualFragment(h),p=e.parentNode;"
    // Remembers each implied <tbody> that the placeholder or the part brought with it.
    "if(p.localName=='table'){if(t=='tr')T.push(f.querySelector('tbody'))}"
    "else if(p!=s.parentNode)if(p.localName=='tbody')T.push(p);"
    "e.before(f)};"
    // At the end the markers and copies go, and rows that one parse would have kept together are
    // joined.
    "d.addEventListener('DOMContentLoaded',()=>{S();"
    "[...M.values(),...d.querySelectorAll('[data-fo]')].forEach(n=>n.remove());for(let t of T){"
    "for(let n;n=t.nextSibling;)if(n.nodeType!=1)t.append(n);"
    "else if(n.localName!='tbody'||n.hasAttributes())break;"
    "else{t.append(...n.childNodes);n.remove()}"
    "if(!t.firstElementChild)t.replaceWith(...t.childNodes)}});"
    "d.currentScript.remove()}";

// With scripts on, a <noscript> is plain text up to the first "</noscript", so one inside it would
// let the rest of the copy out. With scripts off, an unknown element shows its content just as
// well.
void append_without_noscript(std::string& out, std::string_view html) {
  constexpr std::string_view kName = "noscript";
  for (std::size_t tag = 0; (tag = html.find('<')) != std::string_view::npos;) {
    const std::size_t name = tag + (html.substr(tag).starts_with("</") ? 2 : 1);
    out += html.substr(0, name);
    html.remove_prefix(name);
    if (ascii::begins_with(html, kName)) out += "fo-";
  }
  out += html;
}

}  // namespace

void FillWriter::open_place(std::string& out, std::size_t id, Carrier carrier) {
  append_marker(out, absl::StrCat("fo:", id), carrier);
}

void FillWriter::close_place(std::string& out, std::size_t id, Carrier carrier) {
  append_marker(out, absl::StrCat("/fo:", id), carrier);
}

void FillWriter::append_placeholder(std::string& out, std::size_t id, std::string_view html,
                                    Carrier carrier) {
  if (carrier == Carrier::kPage) return append_call(out, kPlaceholderCall, id, html);
  open_place(out, id, carrier);
  out += html;
  close_place(out, id, carrier);
}

void FillWriter::append_fill(std::string& out, std::size_t id, std::string_view html) {
  append_call(out, kFillCall, id, html);
}

void FillWriter::append_marker(std::string& out, std::string_view name, Carrier carrier) {
  if (carrier == Carrier::kFill) {
    out.append("<!--").append(name).append("-->");
    return;
  }
  open_script(out);
  out.append(kMarkCall).append("\"").append(name).append("\")").append(kScriptEnd);
}

void FillWriter::append_call(std::string& out, std::string_view call, std::size_t id,
                             std::string_view html) {
  open_script(out);
  out.append(call).append(std::to_string(id)).append(",\"");
  append_script_string(out, html);
  out.append("\")").append(kScriptEnd);
}

// The first script has another before it, which defines the functions.
void FillWriter::open_script(std::string& out) {
  if (!std::exchange(functions_sent_, true)) {
    open_script(out);
    out.append(kFunctions).append(kScriptEnd);
  }
  out += "<script";
  if (!nonce_.empty()) {
    out += " nonce=\"";
    append_html(out, nonce_);
    out += '"';
  }
  out += '>';
}

void append_copy(std::string& out, std::string_view html) {
  out += kCopyStart;
  append_without_noscript(out, html);
  out += "</noscript>";
}

bool defines_fill_functions(std::string_view code) { return code == kFunctions; }

}  // namespace fanout::web::internal
