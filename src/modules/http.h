// What the http module shares with its states.
#pragma once

#include "func/params.h"

namespace brine {

inline constexpr Param kRequestParams[] = {
    {"method='GET'", "The HTTP method."},
    {"params=None", "A dict to add as the query string."},
    {"data=None", "The body: text, or a dict to send as a form."},
    {"data_file=None", "A file that holds the body."},
    {"header_dict=None", "Headers, by name."},
    {"header_list=None", "Headers, each as `Name: value`."},
    {"header_file=None", "A file of such lines."},
    {"username=None", "For basic authentication."},
    {"password=None", "For basic authentication."},
    {"decode=False", "Also return the parsed body, as `dict`."},
    {"decode_type='auto'", "json, yaml or plain. By default, as the response says."},
    {"decode_body=True", "Return the body as text if it is UTF-8."},
    {"status=False", "Also return `status`."},
    {"headers=False", "Also return `headers`."},
    {"text=False", "Also return the body as `text`."},
    {"raise_error=True", "Treat a status of 400 or more as a failure."},
    {"verify_ssl=None", "Whether to check the server's certificate. By default, as the option says."},
    {"ca_bundle=None", "The authorities to trust."},
    {"cert=None", "A client certificate, or a list of one and its key."},
    {"agent=None", "The User-Agent header."},
    {"text_out=None", "A file to write the body to."},
    {"decode_out=None", "The same as `text_out`."},
    {"opts=None", "Minion options to use for this request, such as a proxy."},
    {"backend=None", "Brine always uses libcurl.", Support::NoEffect},
    {"hide_fields=None", "Requests are never logged.", Support::NoEffect},
    {"auth=None", "The user name and password, as a list."},
    {"data_render=False", "Render `data_file` first."},
    {"data_renderer=None", "With these renderers. By default, those of the option `renderer`."},
    {"header_render=False", "Render `header_file` first."},
    {"header_renderer=None", "With these renderers."},
    {"template_dict=None", "Variables for both."},
    {"formdata=False", "Send the body as a file in a multipart form."},
    {"formdata_fieldname=None", "The name of its field."},
    {"formdata_filename=None", "The name of that file."},
    {"cookies=None", "Keep cookies in `cookie_jar`."},
    {"cookie_jar=None", "By default, cookies.txt in `cachedir`."},
    {"persist_session=False", "Keep cookies in `session_cookie_jar`."},
    {"session_cookie_jar=None", "By default, cookies.session.txt in `cachedir`."},
    {"headers_out=None", "A file to write the response's headers to."},
    {"test_url=None", "Where to send it instead, in a test."},
    {"request_interval=None", "Seconds between tries, when waiting. By default, a tenth."},
    {"cookie_format='lwp'", "Cookies are always kept in Netscape's format.", Support::NoEffect},
    {"node='minion'", "The options are those of the running program.", Support::NoEffect},
    {"port=80", "The URL gives the port.", Support::NoEffect},
    {"stream=False", "Return a Python object.", Support::Refused},
    {"handle=False", "Return a Python object.", Support::Refused},
    {"streaming_callback=None", "A Python function.", Support::Refused},
    {"header_callback=None", "A Python function.", Support::Refused},
};

// Calls `attempt` until it returns true or `wait_for` seconds have passed. Only the last try may fail with an error.
void keep_trying(const Args& args, const std::function<bool()>& attempt);

}  // namespace brine
