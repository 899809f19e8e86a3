#include "states/file/fragments.h"

#include "host/url.h"
#include "modules/file/source.h"
#include "value/order.h"

namespace brine::file {

Strings render_fragments(Context& context, const Args& args, const std::string& destination) {
  if (args.flag("source") && args.flag("sources")) refuse("sources", "source and sources are mutually exclusive");
  if (args.flag("source_hash") && args.flag("source_hashes"))
    refuse("source_hashes", "source_hash and source_hashes are mutually exclusive");
  const List sources = args.flag("source") ? List{args["source"]} : listify(args["sources"]);
  const List hashes = listify(args[args.flag("source") ? "source_hash" : "source_hashes"]);
  const Template templating(args);
  Strings texts;
  for (size_t i = 0; i < sources.size(); ++i) {
    Origin origin{.hash = i < hashes.size() ? hashes[i] : Value(), .saltenv = context.saltenv()};
    origin.choose(context, sources[i]);
    const std::string shown = redact_url(origin.source);
    // These states take a download without a hash, but one that is given is checked.
    const std::optional<std::string> path =
        origin.hash.truthy() ? obtain(context, origin, destination) : fetch(context, origin.source, origin.saltenv);
    if (!path) refuse("source", "Failed to load template file {}", shown);
    std::optional<std::string> text = templating.render_file(context, origin, *path).text();
    if (!text) refuse("source", "{} is binary, or larger than 32 MiB", shown);
    texts.push_back(std::move(*text));
  }
  return texts;
}

}  // namespace brine::file
