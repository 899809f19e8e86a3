#include "master/pillar_inputs.h"

#include "host/files.h"
#include "host/folder.h"
#include "net/watcher.h"
#include "python/interpreter.h"

namespace brine::master {
namespace {

constexpr std::string_view kField = "inputs";
constexpr size_t kMostQuestionBytes = 256 << 10;
// Slow storage is for a worker to wait for.
constexpr double kMostSeconds = 0.01;

using Question = Inputs::Question;

class WatchedGrains : public Dict::Supplier {
 public:
  explicit WatchedGrains(Value grains) : grains_(std::move(grains)) {}

  std::optional<Value> one(const Value& key) override {
    const Value* found = grains_.as_dict().find(key);
    if (!key.is_str()) Inputs::note_unrepeatable();
    if (Inputs::is_wanted()) Inputs::note(Question::Grain, key.as_str(), found ? net::pack(*found) : "");
    return found ? std::optional(*found) : std::nullopt;
  }

  Dict all() override {
    if (Inputs::is_wanted()) Inputs::note(Question::AllGrains, "", net::pack(grains_));
    return grains_.as_dict();
  }

 private:
  Value grains_;
};

// The path may now be a pipe, or huge.
bool is_quick_to_read(const std::string& path) {
  struct stat info{};
  return ::stat(path.c_str(), &info) != 0 ||
         (S_ISREG(info.st_mode) && std::cmp_less_equal(info.st_size, Inputs::kMostBytes));
}

void ask_again(Question question, const std::string& path, Dict::Supplier& grains) {
  switch (question) {
    using enum Question;
    case Request: return;  // It was noted on being opened.
    case Grain: return void(grains.one(path));
    case AllGrains: return void(grains.all());
    case Type: return void(host::stat_of(path));
    case OwnType: return void(host::lstat_of(path));
    case Contents: return is_quick_to_read(path) ? void(host::try_read_file(path)) : Inputs::note_unrepeatable();
    case Names: return void(host::list_directory(path));
    case Entries: return void(host::read_folder(path));
    case LinkTarget: return void(host::read_link(path));
  }
}

// Without its grains, which go to the supplier.
std::pair<Dict, std::shared_ptr<WatchedGrains>> open(const net::Message& request, const std::string& minion) {
  Dict given = std::move(net::unpack(request.body).as_dict());
  Value grains = given.take("grains").value_or(Value());
  grains.as_dict().set("id", minion);
  if (Inputs::is_wanted())
    Inputs::note(Question::Request, "",
                 net::pack(List{request.head.get("saltenv"), request.head.get("pillarenv"), given}));
  return {std::move(given), std::make_shared<WatchedGrains>(std::move(grains))};
}

}  // namespace

Dict open_request(const net::Message& request, const std::string& minion) {
  auto [given, grains] = open(request, minion);
  given.set("grains", Dict(std::move(grains)));
  return std::move(given);
}

Value InputWatch::answer(Context& /*context*/, const Call& call, const Run& run) {
  if (!call.is_repeatable()) Inputs::note_unrepeatable();
  return run();
}

void InputWatch::add_record_to(net::Message& answer) {
  const std::optional<Inputs::Record> record = inputs_.finish();
  if (record && !python::was_needed() && record->questions.size() <= kMostQuestionBytes)
    answer.head.set(kField, List{Value::bytes(record->questions), Value::bytes(record->digest)});
}

std::optional<PillarInputs> PillarInputs::take_from(net::Message& answer) {
  return answer.head.take(kField).transform([](const Value& record) {
    return PillarInputs(record.as_list().at(0).as_str(), record.as_list().at(1).as_str());
  });
}

bool PillarInputs::hold_for(const net::Message& request, const std::string& minion) const try {
  const double deadline = net::now() + kMostSeconds;
  const std::string questions = questions_.bytes();
  Inputs again;
  const std::shared_ptr<WatchedGrains> grains = open(request, minion).second;
  for (const std::string_view question : split(questions, {"\0", 1})) {
    if (!Inputs::is_wanted() || net::now() > deadline) return false;
    if (!question.empty()) ask_again(Question{question.front()}, std::string(question.substr(1)), *grains);
  }
  const std::optional<Inputs::Record> record = again.finish();
  return record && record->digest == digest_;
} catch (const Error&) {
  return false;  // A worker will name the fault.
}

}  // namespace brine::master
