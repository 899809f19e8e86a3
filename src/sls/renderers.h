// Turns a file into text or data, through the pipe of renderers that its shebang line or the config names.
#pragma once

#include "func/context.h"
#include "sls/document.h"

namespace brine {

class Renderers : public Renderer {
 public:
  std::string render_text(Context& context, std::string_view engine, SourceRef source, Dict variables,
                          std::string_view saltenv) override;
  Value render_data(Context& context, std::string_view default_pipe, SourceRef source, Dict variables,
                    std::string_view saltenv) override;

  static Strings names(Context& context);
};

// Renders an SLS, or a top file if `sls` is empty, with the configured pipe as its default.
Document render_sls(Context& context, const SourceRef& source, std::string_view sls, std::string_view saltenv,
                    Dict variables = {});

}  // namespace brine
