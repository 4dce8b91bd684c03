#include "fanout/web/internal/page/fill.h"

#include <absl/strings/str_cat.h>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/html/escape.h"
#include "fanout/web/internal/page/open_elements.h"

namespace fanout::web::internal {
namespace {

// A fill is sent wherever the page happens to stand, perhaps in a table, <select> or <svg>. So the
// part travels as a string, which is parsed in the context of its markers, and no script has a <.
constexpr std::string_view kFunction =
    "{let d=document,M=new Map,T=[],"
    // Indexes the markers. Removes <?start> and <?end>, so that no copy replaces a fill.
    "S=()=>{M.clear();let P=[];for(let w=d.createTreeWalker(d,192),n;n=w.nextNode();)"
    R"(if(/^\/?fo:\d+$/.test(n.data))M.set(n.data,n);else if(/name="fo:/.test(n.data))P.push(n);)"
    "P.forEach(n=>n.remove())};"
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
    // At the end the markers and copies go, and rows that one parse would have kept together are
    // joined.
    "d.addEventListener('DOMContentLoaded',()=>{S();"
    "[...M.values(),...d.querySelectorAll('[data-fo]')].forEach(n=>n.remove());for(let t of T){"
    "for(let n;n=t.nextSibling;)if(n.nodeType!=1)t.append(n);"
    "else if(n.localName!='tbody'||n.hasAttributes())break;"
    "else{t.append(...n.childNodes);n.remove()}"
    "if(!t.firstElementChild)t.replaceWith(...t.childNodes)}});"
    "d.currentScript.remove()}";

// A <template for> replaces everything from its <?start> to the end of that node's parent, unless
// the <?end> has the same parent. These two make the parser open beforehand the <body> or <tbody>
// that the placeholder would imply, so that it does.
constexpr std::string_view kForceBody = "<noscript data-fo><wbr></noscript>";
constexpr std::string_view kForceTableBody = "<tr hidden></tr>";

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

void FillWriter::append_placeholder(std::string& out, std::size_t id, std::string_view html,
                                    Carrier carrier) {
  out.append(kOpeningMarker).append(std::to_string(id)).append("-->");
  if (carrier == Carrier::kPage && style_ == CopyStyle::kTemplate) {
    append_patch_range(out, id, html);
  } else {
    out += html;
  }
  out.append(kClosingMarker).append(std::to_string(id)).append("-->");
}

void FillWriter::append_patch_range(std::string& out, std::size_t id,
                                    std::string_view placeholder) {
  if (!std::exchange(body_forced_, true)) out += kForceBody;
  const std::string_view first = ascii::trim(placeholder);
  if (ascii::begins_with(first, "<tr>") || ascii::begins_with(first, "<tr ")) {
    out += kForceTableBody;
  }
  // An element left open would take the <?end> in, so such a placeholder stays outside the range.
  OpenElements open_elements;
  open_elements.read(placeholder);
  absl::StrAppend(&out, "<?start name=\"fo:", id, "\">");
  if (open_elements.empty()) out += placeholder;
  absl::StrAppend(&out, "<?end name=\"fo:", id, "\">");
  if (!open_elements.empty()) out += placeholder;
}

void FillWriter::append_fill(std::string& out, std::size_t id, std::string_view html) {
  if (!std::exchange(function_sent_, true)) {
    open_script(out);
    out.append(kFunction).append(kScriptEnd);
  }
  open_script(out);
  out.append(kFillCall).append(std::to_string(id)).append(",\"");
  append_script_string(out, html);
  out.append("\")").append(kScriptEnd);
}

void FillWriter::append_copy(std::string& out, std::size_t id, std::string_view html) const {
  if (style_ == CopyStyle::kTemplate) {
    absl::StrAppend(&out, "<template data-fo for=\"fo:", id, "\">");
    out.append(html).append("</template>");
  } else {
    out += "<noscript data-fo>";
    append_without_noscript(out, html);
    out += "</noscript>";
  }
}

void FillWriter::open_script(std::string& out) const {
  out += "<script";
  if (!nonce_.empty()) {
    out += " nonce=\"";
    append_html(out, nonce_);
    out += '"';
  }
  out += '>';
}

bool is_fill_function(std::string_view code) { return code == kFunction; }

std::string bare_placeholder(std::string_view marked) {
  const std::size_t start = marked.find("<?start name=\"fo:");
  if (start == std::string_view::npos) return std::string(marked);
  std::string html(marked.substr(marked.find('>', start) + 1));
  const std::size_t end = html.find("<?end name=\"fo:");
  return html.erase(end, html.find('>', end) + 1 - end);
}

}  // namespace fanout::web::internal
