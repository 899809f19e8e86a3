// The URLs of Salt's rest_cherrypy.
#pragma once

#include "api/http.h"

namespace brine::api {

// `options` are the master's, with a `rest_cherrypy`. Whatever goes wrong becomes a response.
Response route(const Dict& options, const Request& request);

}  // namespace brine::api
