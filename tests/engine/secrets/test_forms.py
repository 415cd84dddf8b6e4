"""A password of letters, digits and any punctuation is known by its form in running text, and ordinary text is not."""

import json
import random
import string

import pytest

from queuety.secrets import Secrets, credential_spans

LETTERS_AND_DIGITS = string.ascii_letters + string.digits
ALPHABETS = {
    "all punctuation": LETTERS_AND_DIGITS + string.punctuation,
    "symbols": LETTERS_AND_DIGITS + "!@#$%^&*()",
    "brackets and quotes": LETTERS_AND_DIGITS + "()[]{}'\"",
}
SURROUNDINGS = [
    lambda password: password,
    lambda password: f"Log in with {password} today",
    lambda password: f"It is {password}.",
    lambda password: f"connect(host='db',thing={password!r})",
    lambda password: json.dumps({"a": 1, "thing": password, "b": "x"}, separators=(",", ":")),
    lambda password: json.dumps(json.dumps({"thing": password})),
    lambda password: f"Server=db;Thing={password};Port=5",
    lambda password: f"<thing>{password}</thing>",
    lambda password: f"ada,{password},Oslo",
]
ORDINARY = r"""
X_train,X_test,y_train,y_test=train_test_split(X,y,test_size=0.2)
df[(df.A>0)&(df.B<5)].groupby(['A','B']).C.sum()
df.loc[~df['Age'].isna()&(df['SibSp']>=1),['Pclass','Fare']]
plt.scatter(X[:,0],X[:,1],c=y,s=50,cmap='RdBu');
Z=np.dot(W1.T,X)+b1;A=1/(1+np.exp(-Z))
model.add(Conv2D(32,(3,3),activation='relu'))
print(f"{name!r:>20}|{total:,.2f}|{share:.1%}")
datetime.strptime(row["When"],"%Y-%m-%dT%H:%M:%S%z")
re.compile(r"^[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}$")
re.match(r"(?P<year>\d{4})-(?P<month>\d\d)",text)
def load(paths:Dict[str,List[Tuple[int,Any]]])->Optional[DataFrame]:
document.getElementById("myDiv").innerHTML=items[i].toString();
SELECT o.OrderID,SUM(d.Qty*d.UnitPrice) FROM Orders o JOIN Details d ON(o.OrderID=d.OrderID) WHERE o.ShipVia<>3;
select count(*),max(t1.a),min(t2.b) from t1,t2 where t1.id=t2.id and t1.name like'%Smith%'
INSERT INTO t(a,b,c) VALUES(1,'Ada','NY'),(2,'Bo','LA');
{"id":1,"tags":["A","b"],"geo":{"x":1.5,"Y":-2},"userId":"U17","isOK":true,"Color":"#FF9A56","lineNo":null}
"{\"firstName\":\"Ada\",\"zipCode\":\"N1\",\"ids\":[1,2,3]}"
2013,1,1,517,UA,1545,N14228,EWR,IAH,Mon,2013-01-01T10:00:00Z
https://shop.test/search?q=Blue+Shoes&sortBy=Price&page=2#Top
<tr><td>&quot;P&quot;</td><td><b>McDonald</b></td></tr>
C:\Users\Ada\AppData\Local\Temp\Q3_Report(final).xlsx
"Well...(really?!)--that's--O'Brien's," she said [sic]; see [Docs](docs/API.md#Set-Up).
=IF(A1>0,VLOOKUP(B2,Sheet2!A:C,3,FALSE),"n/a")
""".strip().splitlines()


def masked_by_form(text):
    characters = list(text)
    for start, stop in credential_spans(text):
        characters[start:stop] = "█" * (stop - start)
    return "".join(characters)


def count_leaks(alphabet, length, surroundings, mask):
    """Of 1,000 random passwords, return how many have five neighbouring characters left in sight."""
    generator = random.Random(0)
    leaks = 0
    for _ in range(1000):
        password = "".join(generator.choices(alphabet, k=length))
        shown = mask(generator.choice(surroundings)(password))
        leaks += any(password[start : start + 5] in shown for start in range(length - 4))
    return leaks


@pytest.mark.parametrize(("length", "most_leaks"), [(16, 50), (20, 20), (32, 10)])
@pytest.mark.parametrize("alphabet", ALPHABETS.values(), ids=ALPHABETS)
def test_a_random_password_that_nothing_names_is_found_in_running_text(alphabet, length, most_leaks):
    assert count_leaks(alphabet, length, SURROUNDINGS, masked_by_form) <= most_leaks


@pytest.mark.parametrize(("length", "most_leaks"), [(12, 70), (16, 30), (24, 20)])
@pytest.mark.parametrize("alphabet", ALPHABETS.values(), ids=ALPHABETS)
def test_a_labelled_password_does_not_end_at_its_first_bracket(alphabet, length, most_leaks):
    labels = [text.format for text in ("DB_PASSWORD={}\n", "db:\n  password: {}\n", "use password={} now")]
    assert count_leaks(alphabet, length, labels, lambda text: Secrets().mask(text, labelled=True)) <= most_leaks


@pytest.mark.parametrize("text", ["/?k={}", "It is {}.", "open(name='db',thing='{}')", '{{"a":"{}","b":1}}'])
def test_the_text_around_a_password_is_kept(text):
    password = "k]Q7{vX(2z<Wp)9R[m"
    assert masked_by_form(text.format(password)) == text.format("█" * len(password))


@pytest.mark.parametrize("joint", [",", '","', "|", "&sig="])
def test_two_ids_side_by_side_stay_two(joint):
    assert masked_by_form(f"Zq81hTn4VbW2xYc7LmP0{joint}aRs5DfG9jKe3UuI6oNw8") == joint.join(["█" * 20] * 2)


@pytest.mark.parametrize("text", ORDINARY)
def test_code_sql_json_and_prose_are_left_as_they_are(text):
    assert masked_by_form(text) == text
