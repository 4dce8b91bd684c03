#pragma once

#include <fanout/web/page.h>

#include <string>

#include "profile.pb.h"

// The parts of the profile page, from top to bottom.
namespace demo {

void write_top(fanout::web::Page& page, const User& user);
void write_score(fanout::web::Page& page, const Score& score);
void write_statistics(fanout::web::Page& page, const Statistics& statistics);
void write_friends(fanout::web::Page& page, const Friends& friends);
void write_mails(fanout::web::Page& page, const Mails& mails);
void write_bottom(fanout::web::Page& page, const std::string& name);

}  // namespace demo
