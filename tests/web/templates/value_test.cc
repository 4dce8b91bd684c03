#include "fanout/web/value.h"

#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fanout/proxy/promise.h"
#include "store.pb.h"

namespace fanout::web {
namespace {

using Kind = Value::Kind;

Value field_of(const Value& message, const std::string& name) {
  return message.field(*store::Product::descriptor()->FindFieldByName(name));
}

TEST(Value, HoldsScalars) {
  EXPECT_EQ(Value(true).kind(), Kind::kBool);
  EXPECT_EQ(Value(-3).as_int(), -3);
  EXPECT_EQ(Value(std::size_t{3}).kind(), Kind::kInt);
  EXPECT_EQ(Value(UINT64_MAX).kind(), Kind::kUnsigned);
  EXPECT_EQ(Value(4.3F).as_float(), 4.3);
  EXPECT_EQ(Value("tea").text(), "tea");
  EXPECT_EQ(Value(store::Product::ON_SALE).text(), "ON_SALE");
  EXPECT_EQ(Value(TrustedHtml("<b>")).kind(), Kind::kHtml);
  EXPECT_EQ(Value(std::optional<int>()).kind(), Kind::kNull);
  EXPECT_EQ(Value(std::optional<std::string>("tea")).text(), "tea");
  EXPECT_EQ(Value(nullptr).kind(), Kind::kNull);
}

TEST(Value, AnArgumentCopiesNothing) {
  const store::Product product;
  const std::string text(100, 'x');
  const std::vector<std::string> texts = {text};
  [&](internal::FieldViews fields) {
    const Value record = Value::view(fields);
    EXPECT_EQ(&record.at(0).message(), &product);
    EXPECT_EQ(record.at(1).at(0).text().data(), text.data());
    EXPECT_EQ(record.at(1).at(1).at(0).text().data(), texts[0].data());
  }({{"product", product}, {"inner", {{"text", text}, {"texts", texts}}}});
}

TEST(Value, OneThatIsKeptOutlivesWhatItWasMadeOf) {
  std::vector<Value> rows;
  for (int i = 0; i < 2; ++i) {
    store::Product product;
    product.set_name("tea " + std::to_string(i));
    const std::string label(50, static_cast<char>('a' + i));
    const std::vector<int> sizes = {i};
    const Proxy<int> later = settled(i);
    rows.push_back(
        {{"product", product}, {"more", {{"label", label}, {"sizes", sizes}}}, {"n", later}});
  }
  EXPECT_EQ(field_of(rows[0].at(0), "name").text(), "tea 0");
  EXPECT_EQ(rows[0].at(1).at(0).text(), std::string(50, 'a'));
  EXPECT_EQ(rows[0].at(1).at(1).at(0).as_int(), 0);
  EXPECT_EQ(rows[0].at(2).wait().as_int(), 0);
  EXPECT_EQ(rows[0].name_at(rows[0].index_by_name(0)), "more");

  const store::Product shared;
  EXPECT_EQ(&Value({{"product", std::cref(shared)}}).at(0).message(), &shared);
}

TEST(Value, APartKeepsTheWholeAlive) {
  store::Product product;
  product.add_tags(std::string(50, 't'));
  const Value tag = field_of(Value(settled(std::move(product))).wait(), "tags").at(0);
  EXPECT_EQ(tag.text(), std::string(50, 't'));
}

TEST(Value, ReadsMaps) {
  store::Product product;
  for (const char* key : {"b", "c", "a"}) (*product.mutable_labels())[key] = std::string(2, *key);
  const Value labels = field_of(Value::view(product), "labels");
  EXPECT_EQ(labels.entries().front().second.text(), "aa");
  EXPECT_EQ(labels.find("c").text(), "cc");
  EXPECT_EQ(labels.find("d").kind(), Kind::kNull);
  EXPECT_EQ(Value::view(product.labels()).find("b").text(), "bb");

  const Value small = std::map<std::uint8_t, int>{{1, 10}};
  EXPECT_EQ(small.find(1).as_int(), 10);
  EXPECT_EQ(small.find(257).kind(), Kind::kNull);
}

TEST(Value, RefusesARecordWithOneNameTwice) {
  EXPECT_THROW(Value({{"a", 1}, {"a", 2}}), std::invalid_argument);
}

}  // namespace
}  // namespace fanout::web
