// What the acme state shares with its execution module.
#pragma once

#include "func/context.h"
#include "func/params.h"

namespace brine::acme {

std::optional<std::string> unavailable(Context& context);

inline constexpr Param kCertParams[] = {
    {"name", "The certificate's first domain."},
    {"aliases=None", "A list of further domains."},
    {"email=None", "The account's address."},
    {"webroot=None", "The folder that the web server serves, or True if certbot's config names it."},
    {"test_cert=False", "Ask Let's Encrypt's staging server."},
    {"renew=None", "Renew this many days before the end, or always with `force`. By default, once it has expired."},
    {"keysize=None", "The bits of an RSA key."},
    {"server=None", "The URL of another ACME server's directory."},
    {"owner='root'", "The owner of the private key."},
    {"group='root'", "Its group."},
    {"mode='0640'", "Its mode."},
    {"certname=None", "The folder's name in /etc/letsencrypt/live. By default, `name`."},
    {"preferred_challenges=None", "Such as http or dns, with commas between."},
    {"tls_sni_01_port=None", "The port for that challenge, which only old versions of certbot have."},
    {"tls_sni_01_address=None", "The address for it."},
    {"http_01_port=None", "The port at which certbot answers the challenge."},
    {"http_01_address=None", "The address at which it does."},
    {"dns_plugin=None", "Answer through this DNS plugin of certbot, such as cloudflare. Not tried on the real thing."},
    {"dns_plugin_credentials=None", "The path of that plugin's credentials."},
    {"dns_plugin_propagate_seconds=10", "How long to wait for the record to spread."}};

}  // namespace brine::acme
