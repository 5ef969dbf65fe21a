"""The words with which each language asks for a skill by name, or refuses one.

Each is a regular expression over lowercased text in which white space is one space.
"""

from __future__ import annotations

from typing import NamedTuple


class Language(NamedTuple):
    script: str  # a character that a sentence in it has
    skill: str
    conjunction: str
    # Before the name.
    use: str = ""  # enough for a name that is also a plain word: "use rollback"
    run: str = ""  # not enough: "run tests"
    by: str = ""  # these ask only for what is marked as a skill
    refuse: str = ""  # {verb} stands for `use` and `run`
    without: str = ""  # these refuse only what is marked as a skill
    about: str = ""  # these make the skill itself the subject
    article: str = ""  # may follow any of those, and makes a plain word a noun: "use the plan"
    filler: str = ""  # may too, and does not
    # Before the verb, in its clause.
    lead: str = ""  # makes it an order; so does nothing at all
    imperative: str = ""  # the form of a verb that is an order, whatever comes before it
    hedge: str = ""
    talk: str = ""  # a question or a report
    says: str = ""  # what follows is someone else's words
    # After the name.
    use_after: str = ""
    by_after: str = ""
    refuse_after: str = ""
    without_after: str = ""
    refuse_around: str = ""  # "<>" stands for the name
    talk_after: str = ""
    # Prepositions, conjunctions and adverbs show that the name has ended: not "use debug logging".
    follows: str = ""


ENGLISH = Language(
    script="[a-z]",
    skill="skills?(?: called| named)?",
    conjunction="and|or|nor|&|then|and then",
    use="use|invoke|activate|make use of",
    run="(?:re-?)?run|(?:re)?load|apply|try(?: using| running)?|call|follow|trigger|launch|execute"
    "|start|enable|(?:switch|stick) to|go with|pull in|bring in|kick off|fire up|leverage"
    "|utili[sz]e|(?:keep|start) using",
    by="using|with|via|per|through|following|according to|give me|(?:i|we) (?:need|want)|i'd like",
    refuse="(?<!why )(?:(?:do|should|must|need|wo|could)n'?t"
    "|not|can'?t|cannot|never|no (?:need|reason|point|longer)|(?:is|are)n'?t|forbid(?:den)?"
    "|prohibited|(?:under|in|on|at) no \\w+|(?:rather|prefer(?: that)?) you didn'?t)"
    "(?:, [^,]{1,40},)?(?:,? ever| (?:even|just|yet|again|\\w+ly|you|we|i|to|be|go|and|try|attempt"
    "|want|need|have|think|should|bother|let \\w+|for you|(?:under|in|on|at|for) any \\w+|allowed"
    "|permitted|supposed|meant|going|ok(?:ay)? to|safe to|necessary|a good idea|dare|ahead"
    "|\\w+ or)){0,5} (?:{verb}|using|running|loading)"
    "|(?:don'?t|do not|never|neither) [\\w ,-]{1,40} n?or {verb}"
    "|(?:rather than|avoid|no ?(?:body|one) (?:should|may|must)|(?:mistake|wrong|unsafe) to) {verb}"
    "|(?:stop|avoid|quit|skip|without|instead of|rather than|from|against|hold off(?: on)?)"
    " (?:using|running|loading|invoking|calling|applying)",
    without="no|not(?: with)?|never|neither|without|skip|avoid|ignore|except|instead of|stop"
    "|rather than|no need for|(?:don'?t|not) (?:need|want|touch)"
    "|leave out|anything but|other than"
    "|(?:don'?t|do not|never)(?: (?!(?:and|then|just|so|forget|hesitate) )\\w+){1,5}"
    " (?:with|using|via|through)",
    article="the|my|our|your|that|this|new",
    filler="both|either|only|just|also",
    lead="(?:and|then|please|pls|plz|kindly|just|now|so|ok|okay|yes|no|nope|hey|also|always|first"
    "|yeah|yep|alright|cool|great|thanks|claude|codex|gemini|^sure|i said|better"
    "|next|instead|actually|let'?s|let us|help me|why not|why don'?t (?:you|we)|go ahead|do|try to"
    "|(?:can|could|would|will) (?:you|u|we)|(?:you|we) (?:to|should|must|can|may|have to)"
    "|(?:want|like|need|sure|forget|remember|free|time|hesitate) to|sure (?:that )?you)$"
    "|^(?:@|(?:hi|hey|hello|ok) )\\S+$"
    "|^(?:for|after|before|when|once|since|in|on|to|instead of|this time|from now on)"
    "(?!.* (?:to|i|we|you|they|people|users)$) ",
    hedge="maybe|perhaps|might|probably|possibly|if|unless|whether|not sure|wonder"
    "|(?:\\w+n't|not|no|nobody|never)(?: (?!(?:and|then|just|i|we|forget|hesitate) )\\S+){1,5} to$",
    talk="^(?:how|what|why(?! not| don'?t)|where|which|who|should|does|do (?:i|you|we)|did|is"
    "|are|was|can i|when (?:to|should|do|does|did|i)"
    "|(?:i|we|you|it|they)(?:'ve| just| already| often| always| never| have(?! to)| had| love"
    "| like| hate|$))|how to|(?:was|were|been|tried|used|ran|wrote|made|didn'?t|am|i'm|we're"
    "|wrong|problems?|issues?|trouble|happy|familiar|careful|before|after|while|when|about)$"
    "|^(?:compare|replace|some(?:thing|one))",
    about="edit|fix|update|improve|rename|delete|remove|uninstall|install|mute|disable|rewrite|write"
    "|create|move|show(?: me)?|explain|describe|review|open"
    "|change|about|of|in|to|from|keep|like|love|read|an?|wrote|made|used|ran|tried",
    says="(?<!\\bi )(?<!\\bi've )(?<!\\bi just )"
    "(?:says?|said|saying|wrote|writes|reads|ask(?:s|ed)|replied|commented|suggest(?:s|ed)"
    "|t(?:old|ells) (?:me|us)|prints?)"
    "(?: that| to| you should| we should)?",
    refuse_after="(?:please )?(?:don'?t|do not|never) (?:use|run) it",
    without_after="(?:is not|isn't|not) (?:needed|wanted|necessary)"
    "|(?:must|should|may|is)(?: not|n'?t| never)(?: to)? be (?:used|run)",
    talk_after="(?:is|are|was|were|has|had|does|did|seems?|keeps|looks|fails?|failed|returns?|works"
    "|gives|throws|needs)(?:n'?t)?|'s|yesterday",
    follows="for|to|on|in|with|and|or|then|so|but|because|since|if|when|here|now|instead|again|too"
    "|first|please|pls|this|today|yet|anymore|at|not|rather|before|after|as"
    "|without|thanks|thx|until|till|unless|while|once|whenever|where|even|though|although|like"
    "|from|against|over|under|across|during|by|via|right (?:now|away)|asap|next|later|ever|always"
    "|any ?more|one more|every|tonight|tomorrow|there|only|\\w+ly$",
)

_SPANISH = Language(
    script="[a-z]",
    skill="(?:skills?|habilidad(?:es)?)(?: de| llamad[ao])?",
    conjunction="y|e|o|ni",
    use="us[aáe]|uses|usar(?:as)?|usemos|utiliz[aá]r?|utilices?|emple(?:ar?|es?)|invo(?:car?|ques?)"
    "|activ(?:ar?|es?)",
    run="(?:ejecut|prueb|llam)(?:ar?|es?)|apli(?:car?|ques?)|carg(?:ar?|ues?)|lanzar?|lances?"
    "|corr(?:er?|as?)|sigue|sigas?",
    by="con|usando|utilizando|mediante|necesito|quiero",
    refuse="(?:no|nunca|jam[aá]s|tampoco)(?: (?:quiero|que|hace falta|hay|debes|deber[ií]as"
    "|necesitas|vuelvas a|vayas a|tienes|me|se|debe|debemos|puedes?|podemos|vamos a|conviene"
    "|intentes|necesito|por qu[eé]|es(?:t[aá])?(?: \\w+){1,2}(?= \\w+r ))){0,3} {verb}"
    "|(?:sin|ni|evita|prohibido|se te ocurra|deja de|en (?:vez|lugar) de) {verb}",
    without="sin|evita|omite|en (?:vez|lugar) del?|no (?:quiero|necesito)|(?<!\\w )no"
    "|(?:no|nunca)(?: (?!y |olvides)\\w+){1,4} (?:con|usando|utilizando|mediante)",
    article="el|la|los|las|mi|tu|est[ae]",
    filler="solo|mejor|ahora|por favor|m[aá]s|nunca|todav[ií]a|a[uú]n|ya|hoy|ni|de nuevo",
    lead="(?:y|por favor|porfa|ahora|luego|entonces|despu[eé]s|primero|mejor|solo|pues|as[ií] que"
    "|puedes|podr[ií]as|puede|debes|(?:quiero|necesito|tienes|hay) que|vamos a|olvides(?: de)?"
    "|quiero|necesito|deber[ií]as|gustar[ií]a(?: que)?|sí|vale|pod[eé]s|pido que|favor(?: de)?"
    "|no dejes de|dudes en)$"
    "|^(?:para|cuando|antes|despu[eé]s|esta vez) ",
    hedge="quiz[aá]s?|tal vez|a lo mejor|si|(?:no|nunca|tampoco)(?: (?!y |olvides)\\S+){0,2} "
    "(?:que|puedes?|podr[ií]as|debes|deber[ií]as|gustar[ií]a)$",
    talk="^(?:c[oó]mo|qu[eé]|por qu[eé]|para qué|cuándo|cu[aá]l|debo|deber[ií]a|puedo)"
    "|cómo|ayer|usé|estoy|estaba|(?:problemas?|cuidado)$|^compara",
    about="edita|arregla|corrige|actualiza|borra|elimina|mejora|explica|crea|sobre|del?|en",
    says="(?:dice|dijo|escribió|pone)(?: que)?",
    refuse_after="no l[ao] (?:uses|utilices)",
    talk_after="es|est[aá]|tiene|falla|devuelve|no funciona",
    follows="para|en|con|y|por|porque|pero|aqu[ií]|ahora|sobre|esta|otra|sin?|cuando|antes|hasta"
    "|despu[eé]s|mientras|aunque|como|desde|durante|contra|ya|hoy|todav[ií]a|a[uú]n|nunca|m[aá]s"
    "|de nuevo|primero|tambi[eé]n|\\w+mente",
)

_PORTUGUESE = Language(
    script="[a-z]",
    skill="(?:skills?|habilidades?)(?: de| chamad[ao])?",
    conjunction="e|ou|nem",
    use="(?:us|utiliz|ativ)(?:ar?|es?)|invo(?:car?|ques?)",
    run="(?:execut|rod|cham|tent)(?:ar?|es?)|apli(?:car?|ques?)|carreg(?:ar?|ues?)|siga|segue",
    by="com|usando|utilizando|preciso d[ao]|quero",
    refuse="(?<!por que )(?:n[aã]o|nunca|jamais)(?: (?:quero|que|voc[eê]|precisa|de|deve|vamos|mais"
    "|podes?|podemos|deveria|devemos|tente|se|(?:[eé]|h[aá])(?: \\w+){1,2}(?= \\w+r ))){0,3} {verb}"
    "|(?:sem|nem(?: pense em)?|evit[ae]|proibido|(?:par|(?<!o )deix)[ae] de|em vez de"
    "|ao inv[eé]s de) {verb}",
    without="sem|evit[ae]|n[aã]o|em vez d[aeo]|n[aã]o (?:quero|preciso d[aeo])"
    "|(?:n[aã]o|nunca)(?: (?!e |esque)\\w+){1,4} (?:com|usando|utilizando)",
    article="minha|meu|sua|es[st][ae]",
    # Names take an article too.
    filler="[ao]s?|s[oó]|apenas|agora|por favor|mais|nunca|ainda|j[aá]|hoje|nem|de novo",
    lead="(?:e|por favor|agora|depois|ent[aã]o|primeiro|s[oó]|apenas|podes?|poderia|deve|vamos"
    "|(?:quero|preciso) que(?: voc[eê])?|(?:esque[cç]a|deixe) de|sim|precisa|tem que|bora|consegue"
    "|favor)$|^(?:para|pra|quando|antes|depois|n[ao]) (?!(?:voc[eê]|el[ae]s?|a gente)$)",
    hedge="talvez|se|ser[aá] que"
    "|(?:n[aã]o|nunca)(?: (?!e )\\S+){0,2} (?:que(?: voc[eê])?|podes?|poderia|deve)$",
    talk="^(?:como|o que|por ?que|qual|devo|posso|eu$)|ontem|usei|estou|estava"
    "|(?:problemas?|cuidado)$|^compar[ae]",
    about="edit[ae]|corrija|atualiz[ae]|apague|remova|melhor[ae]|explique|crie|sobre|d[ao]|na",
    says="(?:diz|disse|escreveu)(?: que| para)?",
    talk_after="é|est[aá]|tem|falha|retorna|n[aã]o funciona",
    follows="para|pra|em|n[ao]s?|ness[ae]|nest[ae]|nisso|com|e|por|porque|mas|aqui|agora|sem?|at[eé]"
    "|quando|antes|depois|enquanto|como|durante|contra|j[aá]|hoje|ainda|mais|de novo|primeiro"
    "|tamb[eé]m",
)

_FRENCH = Language(
    script="[a-z]",
    skill="(?:skills?|comp[eé]tences?)(?: de| nommée?| appelée?)?",
    conjunction="et|ou|ni|puis",
    use="(?:utilis|invoqu|activ)(?:e[szr]?|ons)|emploie|employe[zr]|se(?:rs-toi|rvez-vous) d[eu]",
    run="(?:lanc|ex[eé]cut|appliqu|charg)e[szr]?|essa[iy]e[zr]?|appelle|prends|suivez",
    by="avec|en utilisant|à l'aide d[eu]|je veux|j'ai besoin d[eu]",
    refuse="{verb}(?: surtout| donc)? (?:pas|jamais|en aucun cas)|n(?:e |'){verb} plus(?: jamais)?"
    "|n(?:e |'){verb} ni|d[eé](?:fense|conseill[eé]) d[e'] ?{verb}"
    "|(?:pas|jamais|ne plus|sans|[eé]vite[zr]?|arr[eê]te[zr]?|inutile|au lieu|interdit|aucun cas"
    "|(?:faut|dois|devez) plus)(?<!oublie pas)(?<!oubliez pas)(?<!pourquoi pas)(?<!pourquoi ne pas)"
    "(?: besoin| la peine| que tu| le droit| n[eé]cessaire| question)?"
    " (?:de |d')?(?!\\w+ez?\\b){verb}|ne (?:te sers|vous servez) pas d[eu]",
    without="sans|pas(?: de| besoin d[eu])?|[eé]vitez?|au lieu d[eu]|plut[oô]t que"
    "|(?<!pourquoi )(?:pas|jamais)(?: (?!et |de |à )\\w+){0,3} (?:avec|en utilisant)",
    article="les?|la|l'|mon|ma|ton|ce|cette",
    filler="plut[oô]t|juste|donc|maintenant|stp|encore|non plus|aussi|d'abord|aujourd'hui",
    lead="(?:et|puis|ensuite|alors|donc|maintenant|stp|svp|pla[iî]t|(?:peux|pourrais)[- ]tu|faut"
    "|(?:pouvez|pourriez)[- ]vous|tu (?:peux|dois)|veuillez|que tu|voudrais|je veux"
    "|pourquoi (?:ne )?pas|oui|vas-y|(?:tu|vous) pour+(?:ais|iez)|faudrait"
    "|(?:merci|oubliez? pas) d[e']|(?:pensez?|hésitez? pas) à)$"
    "|^(?:pour|quand|avant|apr[eè]s) (?!(?:j'|je|tu|on|il|elle|nous|vous)$)",
    hedge="peut-[eê]tre|si|(?:pas|plus|jamais)(?: \\S+){0,2} que tu$",
    talk="^(?:comment|pourquoi(?! (?:ne )?pas)|que (?:fait|vaut)|qu'est|quel|quelle|à quoi|dois-je"
    "|j'$|je$|j'ai)|(?:hier|probl[eè]mes?|soucis?|attention)$|^compare",
    about="modifie|corrige|supprime|am[eé]liore|explique|cr[eé]e|dans|du|sur",
    says="(?:dit|disait|[eé]crit|indique)(?: que| d[e'])?",
    refuse_after="ne l'utilisez? (?:pas|jamais|plus)",
    talk_after="est|n'est|ne|[eé]tait|renvoie|plante",
    follows="pour|sur|dans|avec|et|puis|ici|maintenant|car|mais|stp|svp|s'il|afin|cette|sans|si"
    "|quand|lorsque|avant|apr[eè]s|pendant|jusqu|tant|d[eè]s|parce|comme|contre|encore|aussi"
    "|aujourd'hui|d'abord|[aà] nouveau|tout de suite",
)

_GERMAN_VERB = "(?:(?:be)?nutz|verwend|einsetz|anwend|aktivier|ausführ|aufruf|lad|start|nehm)"
_GERMAN_ADVERB = (
    "(?:bitte|hier|dafür|dazu|dabei|jetzt|diesmal|heute|mal|lieber|besser|noch|auch|erst(?:mal)?"
    "|vorerst|aber|ja|bloß|also)"
)
_GERMAN_PREPOSITION = "(?:für|auf|bei|beim|im|in|zum|zur|vor|nach|unter|während|gegen)"
_GERMAN_PHRASE = (
    f"(?:{_GERMAN_ADVERB} )*(?:{_GERMAN_PREPOSITION} (?:\\S+ ){{1,3}}?)?(?:{_GERMAN_ADVERB} )*"
)
_GERMAN_NOT = "(?:nicht(?: mehr)?|nie|niemals|keinen fall|keinesfalls|keinen umständen)"
# The negation ends its clause, so any words may come before it that do not start another.
_GERMAN_SAME_CLAUSE = (
    "(?:(?!(?:und|oder|damit|we(?:nn|il)|falls|da|dass|denn|um|es|aber(?! nicht)) )\\S+ ){0,5}?"
)
_GERMAN = Language(
    script="[a-z]",
    skill="skills?(?: namens)?|fähigkeit(?:en)?",
    conjunction="und|oder|sowie|noch",
    use="(?:(?:be)?nutz|verwend|aktivier)(?:e|en sie)?|nimm|nehmen sie",
    run="(?:lad|start|führ|wend|ruf|probier|versuch)(?:e|en sie)?",
    by="mit|mithilfe|mittels|ich brauche",
    refuse=f"{{verb}} {_GERMAN_SAME_CLAUSE}(?:{_GERMAN_NOT}|kein(?:en?)?|weder)"
    "|(?:möchte|will) nicht,? dass (?:du|ihr|sie)",
    without="ohne|(?<!warum )nicht(?: mit)?|kein(?:en?)?|(?:an)?statt|vermeide|verzichte auf",
    article="de[mnrs]|das|die|meinen?|diesen?",
    filler=f"einfach|doch|nur|{_GERMAN_ADVERB}|{_GERMAN_PREPOSITION}(?: \\w+){{1,2}}(?= den)",
    lead="(?:kannst|könntest|würdest|magst) du|(?:können|könnten|würden) sie|könnt ihr|bitte",
    imperative="[a-zü]+",
    hedge="vielleicht|eventuell|falls|ob|verboten|untersagt"
    "|(?:wenn|weil|als|nachdem|bevor|sobald) (?:ich|du|wir|ihr|man|sie)(?: den| das)?$",
    talk="^(?:wie|was|warum|wieso|wann|wozu|welche[nrs]?|soll(?:te)? ich|kann (?:ich|man)|ich$"
    "|wir$|ich habe?)|gestern|(?:problem\\w*|vorsicht\\w*|vergleich\\w*.*)$",
    about="bearbeite|ändere|lösche|verbessere|erkläre|erstelle|im|über",
    says="(?:sagte?|schreibt|schrieb|steht|meinte?)",
    use_after=f"{_GERMAN_PHRASE}(?:zu )?{_GERMAN_VERB}(?:en|e?st)",
    refuse_after=f"{_GERMAN_SAME_CLAUSE}{_GERMAN_NOT} (?:zu )?{_GERMAN_VERB}(?:en|e?st)",
    without_after=f"{_GERMAN_SAME_CLAUSE}{_GERMAN_NOT}"
    "(?:(?: aus| an| auf| ein)?$| (?:für|dafür|hier))",
    refuse_around="(?<!vergiss )(?<!zögere )(?<!warum )(?:nicht|nie|kein\\w*|vermeide\\w*|unnötig"
    f"|verboten|hör\\w* (?:\\w+ )?auf)(?:[^,.!?]{{0,20}},?(?: de[nm]| das)?<>{_GERMAN_PHRASE}zu "
    f"|(?: de[nm]| das)?<>){_GERMAN_VERB}en",
    talk_after="ist|war|hat|funktioniert|liefert",
    follows="um|mit|ohne|und|oder|damit|wenn|weil|falls|sobald|bevor|bis|wie|aus|an|statt|sofort"
    f"|wieder|erneut|nochmal|zuerst|{_GERMAN_PREPOSITION}|{_GERMAN_ADVERB}",
)

_RUSSIAN = Language(
    script="[а-я]",
    skill="skills?|(?:навык|скилл?)[а-я]{0,3}",
    conjunction="и|или|ни",
    use="(?:использу|задейству|активиру|(?:за)?юза)й(?:те)?|(?:использова|задействова|активирова|юза)ть"
    "|используем|(?:вос)?польз(?:уйся|уйтесь|оваться)|примен(?:и|яй)(?:те)?|примен[ия]ть",
    run="(?:запус(?:ти|кай)|вы(?:зови|зывай)|загру(?:зи|жай)|выполн(?:и|яй)|включ(?:и|ай)|попробуй"
    "|возьми)(?:те)?|(?:запус(?:ти|ка)|вы(?:зва|зыва)|загру(?:зи|жа)|выполн[ия])ть",
    by="с помощью|при помощи|через|используя|нужен",
    refuse="(?<!бы )(?:не|нельзя|хватит|перестань|прекрати|избегай)(?: (?:надо|нужно|стоит|следует"
    "|смей|вздумай|хочу|больше)){0,2} {verb}|не используя"
    "|(?<!бы )(?:не|нельзя|незачем|нет (?:нужды|смысла|необходимости)|запрещ[а-я]+)"
    "(?: (?!(?:и|а|но|(?:забу|забы|бой|стесня)[а-я]+|надо|нужно|попробуй|давай"
    "|можешь) )[а-я]+){0,2} (?=[а-я]+ть){verb}|не можешь {verb}",
    without="без|не|вместо|кроме|избегай|не (?:нужен|надо)"
    "|не(?: (?!и |а |заб)[а-я]+){1,4} (?:с помощью|при помощи|через|используя)",
    article="мой|наш|этот|свой",
    filler="пожалуйста|лучше|только|здесь|тут|сейчас|больше|пока|сегодня|снова|ни|для [а-я]+",
    lead="(?:надо|нужно|необходимо|следует|стоит|лучше|мож(?:ешь|ете|но)|давай(?:те)?|прошу|хочу"
    "|попробуй(?:те)?|забудь(?:те)?|пожалуйста)|(?:ты|вы|бы не|и|потом|затем|теперь)$",
    imperative="[а-я]+(?<!ть)(?<!ться)",
    hedge="может|возможно|наверное|если",
    talk="^(?:как|что|зачем|почему(?! бы)|когда(?: [а-я]{1,2})?$|какой|где|мы$)"
    "|ли|как|вчера|использовал[аи]?",
    about="исправь|измени|удали|обнови|улучши|объясни|создай|про|о|в",
    says="(?:сказано|написано|пишет|говорит|(?<!я )(?:сказал|написал)[аи]?)",
    use_after="(?:тоже )?(?:используй|примени|запусти)(?:те)?$",
    refuse_after="(?:(?:больше|здесь|тут|пока) )?(?:не (?:используй(?:те)?|применяй|запускай)"
    "|не (?:использова|запуска)ть|(?:использовать|запускать) (?:не|нельзя))",
    without_after="(?:(?:больше|здесь|тут|пока) )?не (?:нужен|надо|нужно)",
    talk_after="не работает|сломан|сломался|был|возвращает",
    follows="для|чтобы|на|в|с|и|а|но|здесь|тут|сейчас|пожалуйста|при|вместо|без|если|когда|пока"
    "|перед|после|до|по|из|как|потому|ещ[её]|снова|опять|больше|сегодня|сразу|тоже",
)

_CHINESE = Language(
    script="[一-鿿]",
    skill="(?:这个|這個|那个|的)? ?(?:技能|skills?)",
    conjunction="和|与|與|跟|及|以及|或|或者",
    use="(?:使|调|調|启|啟|采|採|改|运|運)用|(?<![作费費应應通信有没引])用|激活",
    run="运行|運行|执行|執行|加载|加載|载入|載入|跑|试试|試試|应用|套用",
    by="通过|通過|透過|借助|按照|按|根据|根據",
    refuse="(?:(?<![要能可么麼])不(?:要|用|必|需要|准|许|許|能|可以?|应该?|應該?|想|得|希望|宜"
    "|建议|建議|允许|允許|该|該)?|别|別|甭|勿|无需|無需|无须|無須|禁止|严禁|嚴禁|停止|避免"
    "|[没沒]有?必要|拒绝|拒絕|(?:不是|[没沒]有?)[让讓叫要])(?:再|去|你|您|我们|直接|先|继续|繼續|随便|擅自|自动|自動|[给帮幫給]我"
    "|尝试|嘗試|轻易|輕易|[在为為对對][^,，请請就]{1,6}?){0,3}{verb}",
    without="不要|不需要|跳过|跳過|而不是|而非|无需|無需"
    "|(?:不要|别|別|勿|(?<!能)不能)再?(?:通过|通過|透過|借助|按照?|根据|根據)",
    article="这个|這個|那个|我的",
    filler="一下|下",
    lead="(?:请|請|你|您|帮我|幫我|麻烦|麻煩|先|再|就|然后|然後|现在|現在|直接|并|並|可以|^能|能不能|能否"
    "|要不|要|记得|記得|忘了|忘记|还是|還是|只|也|都|来|這次|这次|我们|我想|必须|后|後|时|時"
    "|应该|應該|那|好的|赶紧|趕緊|给我|給我|你[得能]|建议|建議|最好|试着|試著|不如)$",
    hedge="也许|也許|可能|或许|或許|如果|[不没沒别別][^请請]{1,3}[你您]$",
    talk="(?<!不管)(?:怎么|怎麼|怎样|怎樣)|如何|什么|什麼|是否|要不要|该不该|昨天|刚才|剛才|已经|已經|没有?$",
    about="修改|删除|刪除|优化|優化|更新|创建|解释|介绍",
    says="(?<!我)(?:说|說|写着|寫著|写道|提示)",
    refuse_after="就?先?请?(?:不[要能]?|别|別|勿)再?(?:使用|用|调用|运行)(?:了?$|在)",
    talk_after="是|有|的|坏|壞|怎么|怎麼|为什么|不|能做|返回|报错|会|會|之前",
    follows="(?!的|是|会|會|之前|模式|命令|级别|日志|参数|函数|分支|文件|目录|脚本|接口)[一-鿿]",
)

_JAPANESE_VERB = "(?:使用|利用|活用|実行|適用|起動|ロード)"
_JAPANESE_OBJECT = (
    "(?:だけ)?[をはも]? ?"
    "(?:今回は|今は|もう|まだ|絶対|必ず|まず|今?すぐ|[一二再]度と?|[こそ]こでは?|[一-鿿]{2,3}に){0,2}"
)
_JAPANESE = Language(
    script="[ぁ-ヿ]",
    skill="(?:の|という)? ?(?:スキル|skills?)",
    conjunction="と|や|か",
    use_after=f"(?!.*た$){_JAPANESE_OBJECT}"  # a sentence in the past tense is a report
    f"(?:(?:(?:使|つか)って|{_JAPANESE_VERB}して|呼んで|呼び出して|用いて|読み込んで)"
    "(?!い(?!ただ)[るたまなてい]|[るた]|ま[すし]|ない|みた|も(?!ら[えい])|は|(?:ください)?[とっ]て?[言書い])"
    f"|使え$|使おう|使い(?:$|ましょう|なさい|たい)|使うこと$"
    f"|使うように|お願い|{_JAPANESE_VERB}(?:し?$|せよ|しろ|すること$))",
    by_after="(?:で(?!す|は|も|し[たょ])|に従っ)(?:$|.*(?:[てでろァ-ヿ一-鿿]ね?$|[くだ下]さい|お願い|[よおこょ]う$|たい|しい$|てもら|てくれ))",
    refuse_after=f"{_JAPANESE_OBJECT}(?:(?:使わ|つかわ|呼ば|{_JAPANESE_VERB}[しせ])(?:ない(?!と)|ず|なくて)"
    f"|(?:使う|{_JAPANESE_VERB}する)(?:な|必要は(?:な|ありま)|べきで|のは?(?:やめ|避け|禁止))"
    f"|使っちゃ|使ったら(?:だめ|ダメ)|の使用[はを](?:禁止|控え|避け|やめ)|(?:使って|{_JAPANESE_VERB}して)"
    "(?:は(?:いけ|だめ|ダメ|なら)|[ほ欲]しくな|くれなく|もらわな)|使いません|使用禁止)",
    without_after="は?(?:禁止|不要|いらない)|なしで|抜きで|[でじ][はゃ]なく|で[^て]{1,10}ないで",
    talk_after="とは|って|[はがのに]|を(?:修正|編集|削除|更新|直|作|使っ(?!てもら)|使い方|説明)",
)

_KOREAN_VERB = "(?:사용|이용|활용|실행|적용|호출|로드)"
_KOREAN_OBJECT = (
    "(?:[을를은는도만] ?)?"
    "(?:(?:좀|꼭|먼저|절대로?|이제|지금|바로|아직|다시|한 ?번|더 이상|\\S+[서선엔에])[은는]? ){0,2}"
)
_KOREAN = Language(
    script="[가-힣]",
    skill="스킬|skills?",
    conjunction="와|과|랑|이랑|하고|및|그리고",
    use_after="(?!.*[았었였했났졌됐]\\w{1,3}$)"  # a sentence in the past tense is a report
    f"{_KOREAN_OBJECT}(?:(?:써|돌려|불러|{_KOREAN_VERB} ?해)(?! ?봤|도|야 ?[하할되]|ㅆ)"
    f"|(?:쓰|{_KOREAN_VERB}하)(?:세요|십시오|자|고(?! 있)|여|라(?![고는]))"
    f"|{_KOREAN_VERB}(?:$| ?부탁| ?바[랍람]|합시다))",
    by_after="으?로(?:.*(?:줘|세요|줄래|부탁)|(?!.*[어요다까야]$))",
    refuse_after=f"{_KOREAN_OBJECT}(?:(?:쓰|돌리|{_KOREAN_VERB} ?하)(?:지는? ?[마말않]|면 안)"
    f"|(?:써|돌려|{_KOREAN_VERB} ?해)(?:서는|선) ?안|(?:쓸|{_KOREAN_VERB} ?할) 필요[가는]? ?없"
    f"|{_KOREAN_VERB}[은을]? ?(?:금지|피[해하]|안 ?[해하함])|안 ?[써쓰])",
    without_after=f"{_KOREAN_OBJECT}(?:금지|없이|말고|빼고|대신|필요 ?없)"
    "|으?로는? (?:\\S+ )?\\S+지 ?[마말]",
    talk_after="[이가은는의에]|써 ?봤|어떻게|사용법"
    "|[을를] (?:수정|삭제|편집|설명|만들|고쳐|썼|사용했|어떻게)",
)

LANGUAGES = (
    ENGLISH,
    _SPANISH,
    _PORTUGUESE,
    _FRENCH,
    _GERMAN,
    _RUSSIAN,
    _CHINESE,
    _JAPANESE,
    _KOREAN,
)
