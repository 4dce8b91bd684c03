#include "fanout/web/internal/page/fill.h"

#include "fanout/web/internal/html/escape.h"

namespace fanout::web::internal {
namespace {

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

}  // namespace

std::string opening_marker(std::size_t id) { return "<!--fo:" + std::to_string(id) + "-->"; }
std::string closing_marker(std::size_t id) { return "<!--/fo:" + std::to_string(id) + "-->"; }

bool is_fill_function(std::string_view code) { return code == kFunction; }

void append_fill_function(std::string& out, std::string_view nonce) {
  open_script(out, nonce);
  out.append(kFunction).append(kScriptEnd);
}

void append_fill(std::string& out, std::string_view nonce, std::size_t id, std::string_view html) {
  open_script(out, nonce);
  out.append(kFillCall).append(std::to_string(id)).append(",\"");
  append_script_string(out, html);
  out.append("\")").append(kScriptEnd);
}

}  // namespace fanout::web::internal
