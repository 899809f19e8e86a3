// The parameters that the x509 module shares with its states.
#pragma once

#include "func/params.h"

namespace brine::x509 {

inline constexpr Param kCaServer{
    "ca_server=None", "The minion that signs it. The master's `peer` must allow `x509.sign_remote_certificate`."};
inline constexpr Param kSigningPolicy{
    "signing_policy=None",
    "An entry of `x509_signing_policies` in the signer's pillar or config, which overrides the arguments."};
inline constexpr Param kCertificateEncoding{"encoding='pem'", "pem, der, pkcs7_pem, pkcs7_der or pkcs12."};
inline constexpr Param kKeyEncoding{"encoding='pem'", "pem, der or pkcs12."};
inline constexpr Param kEncoding{"encoding='pem'", "pem or der."};
inline constexpr Param kAppendCerts{"append_certs=None", "Certificates to follow it, such as its authority's."};
inline constexpr Param kDigest{"digest='sha256'", "The hash in the signature."};
inline constexpr Param kSigningKey{"signing_private_key=None",
                                   "The signer's key. Any key or certificate is a path, PEM, base64 or hexadecimal."};
inline constexpr Param kListKey{"signing_private_key", kSigningKey.doc};
inline constexpr Param kSigningPassphrase{"signing_private_key_passphrase=None", "The passphrase of the signer's key."};
inline constexpr Param kSigningCert{"signing_cert=None",
                                    "The signer's certificate. A certificate without one is self-signed."};
inline constexpr Param kPublicKey{"public_key=None", "The key to certify, or anything that holds it."};
inline constexpr Param kPrivateKey{"private_key=None", "The private half of the key to certify."};
inline constexpr Param kOwnKey{"private_key", "The private key."};
inline constexpr Param kPrivatePassphrase{"private_key_passphrase=None", "The passphrase of `private_key`."};
inline constexpr Param kCsr{"csr=None",
                            "A request, from which the key and the extensions that are not given are taken."};
inline constexpr Param kSubject{"subject=None", "The name, as text such as `CN=a,O=b`, a list of its parts or a dict."};
inline constexpr Param kSerial{"serial_number=None", "A number, or text in hexadecimal. By default, a random one."};
inline constexpr Param kNotBefore{"not_before=None", "Its start, as `2030-12-31 23:59:59` in UTC. By default, now."};
inline constexpr Param kNotAfter{"not_after=None", "Its end, in place of `days_valid`."};
inline constexpr Param kDaysValid{"days_valid=None",
                                  "How long it lasts: by default 365 days, or 100 for a revocation list."};
inline constexpr Param kBundlePassphrase{"pkcs12_passphrase=None", "The passphrase of a PKCS #12 file."};
inline constexpr Param kCompat{"pkcs12_encryption_compat=False",
                               "Encrypt PKCS #12 with 3DES and SHA-1, for old readers."};
inline constexpr Param kFriendlyName{"pkcs12_friendlyname=None", "Its name within a PKCS #12 file."};
inline constexpr Param kCopypath{"copypath=None",
                                 "A folder in which the signer keeps a copy, named by its serial number."};
inline constexpr Param kPrependCn{"prepend_cn=False", "Start the copy's name with the common name."};
inline constexpr Param kNamesAndExtensions{
    "**kwargs",
    "Parts of the name: C, ST, L, STREET, O, OU, CN, MAIL, SN, GN, UID and SERIALNUMBER. Extensions, in OpenSSL's "
    "notation or as data: basicConstraints, keyUsage, extendedKeyUsage, subjectKeyIdentifier, subjectAltName, "
    "certificatePolicies, policyConstraints, inhibitAnyPolicy, nameConstraints, noCheck, tlsfeature, nsComment and "
    "nsCertType; in a certificate also authorityKeyIdentifier, issuerAltName, authorityInfoAccess and "
    "crlDistributionPoints."};
inline constexpr Param kOnlyThoseBelow{"**kwargs", "Only those below."};
inline constexpr Param kAlgorithm{"algorithm=None", "The old name of `digest`."};
inline constexpr Param kText{"text=None", "From the old module.", Support::NoEffect};
inline constexpr Param kVersion{"version=None", kText.doc, Support::NoEffect};
inline constexpr Param kSerialBits{"serial_bits=None", kText.doc, Support::NoEffect};
inline constexpr Param kCipher{"cipher=None", kText.doc, Support::NoEffect};
inline constexpr Param kVerbose{"verbose=None", kText.doc, Support::NoEffect};

inline constexpr Param kAlgo{"algo='rsa'", "rsa, ec, ed25519 or ed448."};
inline constexpr Param kKeysize{"keysize=None", "Its bits: by default 2048 for rsa, and 256 for ec."};
inline constexpr Param kBits{"bits=None", "The old name of `keysize`."};
inline constexpr Param kPassphrase{"passphrase=None", "The key's passphrase."};

inline constexpr Param kRevoked{
    "revoked",
    "Dicts with `certificate` or `serial_number`, and perhaps `not_after`, `revocation_date` "
    "and `extensions`: CRLReason, invalidityDate and certificateIssuer."};
inline constexpr Param kIncludeExpired{"include_expired=False", "List those that have expired too."};
inline constexpr Param kListExtensions{
    "extensions=None",
    "A dict of authorityKeyIdentifier, authorityInfoAccess, cRLNumber, deltaCRLIndicator, "
    "freshestCRL, issuerAltName and issuingDistributionPoint."};

}  // namespace brine::x509
