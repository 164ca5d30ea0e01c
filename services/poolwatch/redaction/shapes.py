"""Secrets that HTCondor itself prints, and those that show by their own form."""

from poolwatch.redaction.rule import masking

_PRIVATE_ATTRIBUTES = (
    r"\w{0,30}ClaimId\w{0,10}|Capability|TransferKey|_condor_priv\w{0,60}"
    r"|(?:Orig)?(?:Arguments|Args|Environment|Env)\d?"
)
_SESSION = r"(?:\[[^\]\n]*+\]?)?[\w.+/=]*"
_EXEC_ERRORS = r"\(errno=\d|(?:No such file or directory|Permission denied|Exec format error)\b"

HTCONDOR_RULES = (
    # A claim id: the oldest ones are a credential as a whole, so all after the address goes.
    masking(("#",), rf"(>|&gt;)#\d++(?:#\d*+(?:#{_SESSION})?)?"),
    # The same where the address was cut off or wrapped away.
    masking(("#",), rf"()#\d{{9,10}}#\d++(?:#{_SESSION}|(?![\w.]))"),
    masking(
        ("[encryption=", "[integrity=", "[cryptomethods="),
        rf"()(?=\[(?:Encryption|Integrity|CryptoMethods)=){_SESSION}",
    ),
    masking(
        ("claimid", "capability", "transferkey", "_condor_priv", "args", "arguments", "env"),
        rf"(?i)(\b(?:{_PRIVATE_ATTRIBUTES})(?:\"? *+=(?![=?!]) *+|\\?\": *+(?=\\?[\"\[{{]))).*",
    ),
    masking((" to exec ",), r"(?s)((?:About|wrapper \S{1,300}) to exec ++\S++ ++).+"),
    masking(("arguments",), rf"(?s)(\bwith arguments )(?:.+(?=: (?:{_EXEC_ERRORS}))|.+)"),
    masking(
        ("args", "arguments", " to run: "),
        r"(?s)(\b(?:Args|arguments|Attempting to run): ).+",
    ),
    masking(("_process(",), r"(?s)(Create_Process\([^,()\s]*+[, ])(?:.+(?=, \.\.\.\) failed)|.+)"),
    masking(("keyprintf",), r"(KEYPRINTF:? ).+"),
)

TOKEN_RULES = (
    masking(("eyj",), r"(\b|%20|%3D|%22)eyJ[\w-]{8,}(?:\.[\w-]*){0,4}"),
    masking(("bearer",), r"(\b[Bb]earer(?: ++|%20))(?![a-z]+\b)[\w.~+/=%-]{8,}"),
    masking(
        ("private key",),
        r"(?s)(-BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----).+?(?=-----END|\Z)",
    ),
    masking(
        (" -u", "--user", "--proxy-user"),
        r"""( (?:-u ?|--(?:proxy-)?user[ =])["']?[A-Za-z][\w.@-]{0,99}+:)\S++""",
    ),
    # The prefixes by which GitHub, GitLab, Hugging Face, Google, Vault and Slack mark their tokens.
    masking(
        ("ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "hf_", "ya00.", "aiza", "hvs.", "xox"),
        r"()\b(?:(?:gh[pos]|hf)_[A-Za-z0-9]{30,}+"
        r"|(?:github_pat_|glpat-|ya29\.|AIza|hvs\.|xox[abp]-)[\w.-]{20,}+)",
    ),
)
