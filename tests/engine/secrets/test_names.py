"""Which names are secret, and how a known secret is masked in a text or a view."""

import json
from pprint import pformat
from urllib.parse import quote_plus

import pytest

from queuety import values
from queuety.secrets import (
    MASK,
    Secrecy,
    Secrets,
    ViewSearch,
    credential_spans,
    labelled_secrets,
    mask_view,
    may_name_secret,
    secrecy_of,
)

SECRET = """password Password PASSWORD db_password PGPASSWORD passwd pass_phrase MYSQL_PWD secret clientSecret secrets
client-secret AWS_SECRET_ACCESS_KEY token api_token accessToken accesstoken GITHUB_TOKEN token2 api_key apiKey APIKey
APIKEY x-api-key api.key api_keys OPENAI_API_KEY private_key Authorization authorisation_header Set-Cookie cookies
access_tokens password_hash _secret_value credentials account_key AccountKey smtp_pass PWD"""
PLAIN = """tokenizer tokenized secretary key sort_key primary_key author passed passenger bypass token_type token_count
token_url password_file secret_name next_page_token eos_token SSH_AUTH_SOCK TOKENIZERS_PARALLELISM
password_changed has_password ACCESS_TOKEN_EXPIRE_MINUTES SESSION_COOKIE_SAMESITE JWT_SECRET_ALGORITHM token_symbol"""


def known(*found):
    return Secrets(found)


def found_in(view):
    search = ViewSearch(lambda cells: True)
    search.mask(view)
    return search.found


@pytest.mark.parametrize("name", SECRET.split())
def test_a_secret_name_is_known_in_any_spelling(name):
    assert secrecy_of(name).covers("any")
    assert may_name_secret(json.dumps({name: "x"}, separators=(",", ":")).encode())


@pytest.mark.parametrize("name", PLAIN.split())
def test_a_name_that_only_sounds_like_one_is_not(name):
    assert secrecy_of(name) is Secrecy.NONE


def test_counts_and_words_are_not_secrets_but_a_list_of_credentials_is():
    view = {"tokens": ["the", "international", "cat"], "max_tokens": "4096", "usage": {"tokens": 312, "token": 7}}
    assert not found_in(view)
    assert mask_view(view, Secrecy.NONE, Secrets()) is view
    credential = "ghp_16C7e42F292c6912E77"
    assert found_in({"tokens": [credential]}) == {credential}


def test_all_that_is_under_a_secret_name_is_masked_but_for_what_describes_it():
    view = {"cookies": [{"name": "session", "value": "abc", "domain": "example.com", "age": 3}]}
    masked = mask_view(view, Secrecy.NONE, Secrets())
    assert masked == {"cookies": [{"name": "session", "value": MASK, "domain": "example.com", "age": 3}]}
    assert view["cookies"][0]["value"] == "abc"


def test_two_masked_values_differ_if_the_true_ones_do():
    one, same, other = (mask_view({"token": text}, Secrecy.NONE, Secrets()) for text in ("a", "a", "b"))
    assert values.equal(one, same)
    assert not values.equal(one, other)


@pytest.mark.parametrize(
    "view",
    [
        {"token": " France"},
        {"first_token": "internationalization"},
        {"Cookie Dough": "Aisle 12", "Top Secret": "Aisle 3", "Password Book": "B-1200"},
        [("secret", "garden"), ("password", "NOUN")],
        {"the": 1996, "secret": 3595, "password": 20786, "is": 2003},
        {"PWD": "/home/ada/shop", "credentials": "/etc/shop/key.json"},
        {"password": "2026-03-01", "secret": "string", "api_key": "true"},
    ],
)
def test_what_may_be_ordinary_text_is_not_looked_for_elsewhere(view):
    assert not found_in(view)


@pytest.mark.parametrize(
    "holder",
    [
        lambda secret: [("Authorization", secret)],
        lambda secret: list({"user": "ada", "password": secret}.items()),
        lambda secret: [["host", "db"], ["db_password", secret]],
        lambda secret: f"user,password,city\r\nada,{secret},Oslo\r\n",
        lambda secret: json.dumps({"csv": f"id;password\n1;{secret}\n"}),
        lambda secret: {"credentials": secret},
        lambda secret: {"account_key": secret},
        lambda secret: f"DRIVER={{SQL Server}};UID=etl;PWD={secret};",
        lambda secret: f"AccountName=shop;AccountKey={secret};EndpointSuffix=core.test",
        lambda secret: f"curl -s -u ada:{secret} https://shop.test",
        lambda secret: ["curl", "-u", secret],
        lambda secret: json.dumps({"body": json.dumps({"inner": json.dumps({"password": secret})})}),
        lambda secret: repr([("X-Api-Key", secret)]),
        lambda secret: json.dumps({"name": "DB_PASSWORD", "value": secret}),
        lambda secret: f'get(url, auth=("ada", "{secret}"))',
    ],
)
def test_a_value_beside_a_secret_name_is_masked_there_and_found(holder):
    view = holder("hunter22")
    assert found_in(view) == {"hunter22"}
    shown = repr(mask_view(view, Secrecy.NONE, Secrets()))
    assert shown == repr(view).replace("hunter22", MASK)


def test_a_password_that_is_a_number_is_masked():
    view = {"user": "ada", "password": 482913, "password_attempts": 3}
    assert found_in(view) == {"482913"}
    assert mask_view(view, Secrecy.NONE, Secrets()) == view | {"password": MASK}


def test_a_private_key_is_masked_under_any_name():
    block = "-----BEGIN RSA PRIVATE KEY-----\nbm90IGEgcmVhbCBrZXk\nb25seSBhIHRlc3Q=\n-----END RSA PRIVATE KEY-----"
    assert mask_view({"pem": f"mine:\n{block}\n"}, Secrecy.NONE, Secrets()) == {"pem": f"mine:\n{MASK}\n"}


def test_a_passphrase_that_pprint_wraps_is_masked():
    phrase = "correct horse battery staple and then a good many more words to make it wrap around the line"
    assert Secrets().mask(pformat({"passphrase": phrase}), labelled=True) == "{'passphrase': '[masked]'}"
    assert known(phrase).mask(pformat({"said": phrase})) == "{'said': '[masked]'}"


@pytest.mark.parametrize(
    "spell",
    [str, repr, json.dumps, quote_plus, lambda text: repr(text.encode()), lambda text: repr(repr(json.dumps(text)))],
)
def test_a_secret_is_masked_however_it_is_quoted(spell):
    secret = "pä ss/w\"o'rd\\9"
    assert known(secret).mask(spell(secret)).strip("b'\"\\") == MASK


@pytest.mark.parametrize("others", [0, 200])
def test_overlaps_parts_and_cut_ends_are_masked(others):
    secrets = known("abcd-ef12", "ef12-3456", "Bearer t0ken-value", *(f"{n:03}-filler-{n}" for n in range(others)))
    text = "x abcd-ef12-3456 t0ken-value t0ken-v… t0ken-x…" + " " * 100
    assert secrets.mask(text).strip() == f"x {MASK} {MASK} {MASK}… t0ken-x…"


def test_a_text_can_label_its_own_secrets():
    source = """
        API_KEY = "one"; headers = {"Authorization": "Bearer two"}; connect(password='three', user="ada")
        os.environ.get("DB_PASSWORD", "four"); get("https://ada:five@host/?page=2&access_token=six")
        other = {"Authorization": f"Bearer {token}", "token_type": "bearer"}; state["token"] == "no"
        print("token: ", token, "ok"); url = "?token=" + state["token"]
    """
    assert set(labelled_secrets(source)) == {"one", "Bearer two", "three", "four", "five", "six"}


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("X-API-Key: {} Host: a", "7f3a9c1d5e2b8a46"),
        ("Authorization: Basic {}", "YWRhOmxldG1laW4=="),
        ("curl -H 'Authorization: Bearer {}'", "TkXxZzQq"),
        ("got token={}.", "ghp_16C7e42F292c6912E77"),
        ("db:\n  password: {}\n", "Hunter2-Abc!"),
        ("A=1\nexport DB_PASSWORD={}\n", "letmein"),
        ("mysql --password={} shop", "letmein"),
        ("login(password={})", "k]Q7{vX(2z"),
        ("password: {}", "GWxhkO6ZWkdH_qzT"),
        ("<password>{}</password>", "let me in"),
    ],
)
def test_a_label_needs_no_quotes(text, secret):
    assert set(labelled_secrets(text.format(secret))) == {secret}
    assert may_name_secret(json.dumps(text.format(secret)).encode())


@pytest.mark.parametrize(
    "text",
    [
        "connect(token=oauth2_session.access_token, password=sha256_of_2026_passwords(), request_id=7f3a9c1d5e2b8a47)",
        "    password=password,\n    api_key=S3_API_KEY,\n    token: OAuth2.Token",
        'login(password=cfg["DB_PW"],api_key=KEYS[0]), token: Optional[SecretStr]',
        "token: expired, tokens: 1234567890123456, password: something",
        "usage: sync [--token=TOKEN] --password=<password> --secret=$SECRET",
        "API_KEY=os.environ['API_KEY']\nTOKEN=read(path)\nPASSWORD=${FROM_VAULT}",
    ],
)
def test_code_and_prose_are_not_taken_for_a_label(text):
    assert list(labelled_secrets(text)) == []


def test_a_long_key_is_masked_where_it_is_wrapped_or_cut_short():
    key = "sk-project-Zq81hTn4VbW2xYc7LmP0aRs5DfG9jKe3UuI6oNw8"
    wrapped = f"using {key[:24]}  app.py:7\n      {key[24:42]}\n      {key[42:]} for the project-"
    assert known(key).mask(wrapped) == "using [masked]  app.py:7\n      [masked]\n      [masked] for the project-"


@pytest.mark.parametrize("padding", [0, 500])
def test_a_secret_that_is_spread_over_a_list_of_chunks_is_masked(padding):
    secrets = known("sk-live-0123456789", "4821")
    chunks = ["word "] * padding + ["Use", " sk-l", "ive-01234", "56789.", " Room ", "48", "21"]
    assert mask_view(chunks, Secrecy.NONE, secrets)[padding:] == ["Use", MASK, MASK, MASK, " Room ", "48", "21"]
    assert secrets.may_be_in(json.dumps(chunks[:-3], separators=(",", ":")).encode())


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        ("root", "login with root.", "login with [masked]."),
        ("root", "root", "[masked]"),
        ("root", "uproot root_cause", "uproot root_cause"),
        ("4821", r'"pin:\n4821" ?p=a%204821 148210', r'"pin:\n[masked]" ?p=a%20[masked] 148210'),
        ("admin", "\x1b[1madmin\x1b[0m", "\x1b[1m[masked]\x1b[0m"),
        ("postgres", "postgres_orders in postgres", "postgres_orders in [masked]"),
        ("zq81xw7km4v9j2hp", "mysql -pzq81xw7km4v9j2hp", "mysql -p[masked]"),
        ("a", "a cat", "a cat"),
        ("unrelated", "redis://:pw@cache and ftp://%s:%s@host", "redis://:[masked]@cache and ftp://%s:%s@host"),
    ],
)
def test_a_short_secret_is_masked_where_it_cannot_be_chance(secret, text, shown):
    secrets = Secrets()
    secrets.add([secret])
    assert secrets.mask(text, labelled=True) == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("'sk-ZqAgentKe...mnop0123456789'", "'[masked]...[masked]'"),
        ("sk-ZqAgentKey... and …0123456789.", "[masked]... and …[masked]."),
        ("sk-Z... wait...789", "sk-Z... wait...789"),
        ("id 91234567, 0.123456, pin 123456, p%3A123456", "id 91234567, 0.123456, pin [masked], p%3A[masked]"),
        ("ftp://u:p@ss@host/a@b", "ftp://u:[masked]@host/a@b"),
    ],
)
def test_a_shortened_secret_is_masked_and_a_longer_number_is_not(text, shown):
    secrets = Secrets()
    secrets.add(["sk-ZqAgentKey7Hx2Vb9Qw4Jz8Kmnop0123456789", "123456"])
    assert secrets.mask(text, labelled=True) == shown


def test_colour_codes_inside_a_secret_do_not_hide_it():
    secrets = Secrets()
    secrets.add(["sk-fake-0123456789"])
    assert secrets.mask("key=\x1b[35msk\x1b[0m-fake-0123456789") == "key=\x1b[35m[masked]"
    assert secrets.mask("\x1b[1mkey\x1b[0m sk-fake-0123456789") == "\x1b[1mkey\x1b[0m [masked]"


def test_a_vendors_key_is_secret_and_other_keys_are_not():
    names = ["OPENAI_KEY", "anthropicKey", "cache_key", "primary_key", "s3_key"]
    assert [name for name in names if secrecy_of(name)] == ["OPENAI_KEY", "anthropicKey"]


def test_long_odd_texts_are_searched_to_their_end():
    for start in (
        "curl x " * 5000,
        "\\" * 100_000,
        "-----BEGIN PRIVATE KEY-----. " * 5000,
        'password="' + "a" * 100_000,
    ):
        text = f"{start}\n?api_key=zq81xw7km4v9j2hp"
        assert "zq81xw7km4v9j2hp" in labelled_secrets(text)
        assert (len(text) - 16, len(text)) in credential_spans(text)
