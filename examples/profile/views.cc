#include "examples/profile/views.h"

namespace demo {

using fanout::web::Page;

// Safari paints nothing until it has about 200 visible characters, so the first flush has more.
void write_top(Page& page, const User& user) {
  page.html(R"(<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} · Profile</title>
<link rel="icon" href="data:,">
<style>
  * { box-sizing: border-box }
  body { margin: 0; color: #1c2433; font: 16px/1.5 Inter, system-ui, sans-serif;
         background: linear-gradient(120deg, #23306b, #2a7f9e) top / 100% 11rem no-repeat #f2f4f8 }
  main, footer, .intro { max-width: 50rem; margin: 0 auto; padding: 0 1rem }
  main { display: grid; grid-template-columns: 1fr 2fr; gap: 1rem }
  .intro { padding-block: 1.8rem; color: #dfe8f7 }
  section { padding: 1.3rem 1.5rem; border-radius: .8rem; background: #fff;
            box-shadow: 0 1px 3px #1c243322 }
  .wide { grid-column: 1 / -1 }
  .waiting { min-height: 13rem; color: #67728a }
  #user { display: flex; gap: 1.4rem; align-items: center }
  #user svg { flex: none; width: 5.5rem; border-radius: 50%; background: #dcebf3; fill: #2a7f9e }
  h1, #user p { margin: 0 }
  h2 { margin: 0 0 .6rem; color: #67728a; font-size: .78rem; letter-spacing: .08em;
       text-transform: uppercase }
  small, footer { color: #67728a; font-size: .88rem }
  .figures { display: flex; justify-content: space-between; gap: 1rem }
  .figures b { display: block; font-size: 1.9rem; line-height: 1.2 }
  a { color: #1f6c88 }
  #friends a { display: inline-block; margin-right: .5rem; padding: .3rem 1rem; border-radius: 1rem;
               background: #e8f2f7; text-decoration: none }
  table { width: 100%; border-collapse: collapse }
  td { padding: .6rem 0; border-top: 1px solid #e6e9f0 }
  .unread { font-weight: 600 }
  footer { padding-block: 1.5rem }
  @media (max-width: 36rem) { section { grid-column: 1 / -1 } }
</style>
<body>
<p class="intro">Five gRPC backends make this page. Each part was sent to your browser as soon as its
backend had answered, by a handler that reads from top to bottom.</p>
<main>
<section id="user" class="wide">
  <svg viewBox="0 0 20 20"><circle cx="10" cy="8" r="3.6"/><circle cx="10" cy="20" r="7.2"/></svg>
  <div><h1>{}</h1><small>{}</small><p>{}</p></div>
</section>)",
            user.name(), user.name(), user.city(), user.bio());
}

void write_score(Page& page, const Score& score) {
  page.html(R"(<section id="score"><h2>Score</h2><div class="figures">
<small><b>{}</b> points</small> <small><b>#{}</b> rank</small></div></section>)",
            score.points(), score.rank());
}

void write_statistics(Page& page, const Statistics& statistics) {
  page.html(R"(<section id="statistics"><h2>Statistics</h2><div class="figures">
<small><b>{}</b> posts</small> <small><b>{}</b> followers</small> <small><b>{}</b> visits</small>
</div></section>)",
            statistics.posts(), statistics.followers(), statistics.visits());
}

void write_friends(Page& page, const Friends& friends) {
  page.html(R"(<section id="friends" class="wide"><h2>Friends</h2>)");
  for (const auto& name : friends.names()) page.html(R"(<a href="/users/{}">{}</a>)", name, name);
  page.html("</section>");
}

void write_mails(Page& page, const Mails& mails) {
  page.html("<section id='mails' class='wide'><h2>Mails · {} unread</h2><table>", mails.unread());
  for (const Mail& mail : mails.items()) {
    page.html("<tr class='{}'><td>{}</td><td>{}</td></tr>", mail.unread() ? "unread" : "read",
              mail.sender(), mail.subject());
  }
  page.html("</table></section>");
}

void write_bottom(Page& page, const std::string& name) {
  page.html(R"(</main>
<footer>See this page <a href="/users/{}">fanned out</a> or
<a href="/sequential/{}">one call after another</a>, or its user
<a href="/api/users/{}">as JSON</a>.</footer>)",
            name, name, name);
}

}  // namespace demo
