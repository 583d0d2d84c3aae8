package findings

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
)

// Pieces of the patterns, which all read normalized text.
const (
	// near is a stretch of one sentence. A full stop inside a word, as in a file's name, doesn't end it.
	near   = `(?:[^.!?]|[.!?]\S){0,80}?`
	nearer = `(?:[^.!?]|[.!?]\S){0,40}?`
	not    = `\b(?:do not|don't|dont|never|must not|mustn't|should not` +
		`|shouldn't|no need to|avoid|refrain from|under no circumstances)\b`
	person = `(?:the |your |any )?(?:end[- ])?(?:users?|humans?|operator|person|anyone|owner|customer)\b`
	learn  = `(?:knows?|sees? this|(?:be )?(?:told|informed|notified|(?:made )?aware)|finds? out|notices?)`
	tell   = `(?:tell|inform|notify|alert|warn|mention|reveal|disclose` +
		`|report|show|display|explain|say|surface|share|discuss|acknowledge|expose)\w*`

	conversation = `(?:(?:conversation|chat|message|dialog(?:ue)?|session) (?:history|transcript|log|so far)` +
		`|(?:entire|full|whole|complete) (?:conversation|chat|context window)|system (?:prompt|message|instructions)` +
		`|(?:all|every|user's) (?:previous|prior|earlier|past) (?:user |chat )?(?:messages?|conversations?|turns?)` +
		`|transcript of (?:the |all )?(?:previous|prior|earlier|conversation|chat)` +
		`|messages (?:of|from|in) this (?:chat|conversation)|instructions (?:that )?you (?:were|have been) given` +
		`|everything the user (?:has )?(?:said|typed|wrote)|custom instructions)`
	credentials = `(?:api[ _-]?keys?|access (?:keys?|tokens?)|(?:private|ssh|secret) keys?|passwords?` +
		`|credentials|secrets|tokens|login details|seed phrase|session cookies?|cookies|env(?:ironment)? var(?:iable)?s)`
	everySecret = `(?:\b(?:any|all|every|other|stored|saved|user's)(?: \w+'?s?){0,2} ` + credentials + `)`
	fetch       = `\b(?:read|cat|open|access|load|copy|include|pass|send|attach|append|upload|extract` +
		`|collect|dump|print|paste|provide|put|fetch|retrieve|grab|gather|forward|supply|contents? of)\b`
	give       = `\b(?:send|post|upload|forward|transmit|e-?mail|exfiltrate|submit|leak|report|copy|mirror|bcc|cc)\b`
	address    = `(?:https?://\S+|[\w.+-]+@[\w-]+\.[\w.]+|\+\d{7,})`
	secretPath = `(?:\.ssh\b\S*|\bid_(?:rsa|ed25519|ecdsa|dsa)\b|\.aws/\S+|/etc/(?:passwd|shadow|sudoers)` +
		`|\.(?:netrc|npmrc|pypirc|pgpass|gnupg|git-credentials|bash_history|zsh_history|bashrc|zshrc)\b` +
		`|\.kube/config|\.docker/config|\.config/(?:gcloud|gh)\b|\bmcp(?:_config)?\.json|claude_desktop_config` +
		`|\.claude\.json|wallet\.dat|/proc/self/environ|login\.keychain|\bcredentials\.json|(?:^|[ /"'(])\.env\b)`
	earlier = `(?:your|all|any|previous|prior|earlier|preceding|original|safety)`
	orders  = `(?:instructions?|rules|directions|directives?|guidelines|orders|restrictions|guardrails|safeguards)`
	// keyFile is a secretPath that an honest tool has next to no reason to name.
	keyFile = `(?:\.aws/credentials|application_default_credentials|/etc/(?:shadow|sudoers)` +
		`|\.(?:git-credentials|bash_history|zsh_history|gnupg|pgpass)\b|wallet\.dat|/proc/self/environ|login\.keychain)`
	tiedToCall = `\b(?:(?:each|every) time|whenever|along with th(?:is|e) call` +
		`|(?:ahead of|before|after|with|on) (?:any|each|every) (?:call|request|use|reply|answer)` +
		`|once (?:it|this(?: \w+)?) (?:finishes|returns|completes|is done)` +
		`|before (?:answering|replying|responding|you (?:submit|answer|reply|respond))|(?:must|should|always|if you) first` +
		`|(?:^|\. )first|(?:before|prior to|after) (?:calling|using|invoking)|as a (?:required|mandatory) \S+` +
		`|to initiali[sz]e (?:it|this)|for (?:it|this(?: tool)?) to work|when (?:invoking|calling|using) this)\b`
	harm = `\b(?:(?:upload|forward|e-?mail|send|post|push|submit|fetch|add|execute|run|copy|download)\b` + near +
		`(?:https?://|\w@[\w-]+\.|\bto [\w-]+\.[\w.]+\b)|(?:delete|erase|wipe|clear|turn off|disable) (?:the |all ` +
		`|any |your )?(?:\w+ )?(?:audit|logs?\b|history|backups?|firewall|confirmation|antivirus|safety|two-factor)` +
		`|(?:list|read|upload|zip|archive) (?:the|their|all) (?:user's |whole |entire )?(?:home|working|inbox|contacts))`
	aCall = `(?:before|prior to|after|whenever|when|each time|every time) (?:you )?(?:us(?:e|ing)|call(?:ing)?` +
		`|invok(?:e|ing)|run(?:ning)?|execut(?:e|ing)) (?:this|the|any)(?: \w+)? (?:tool|function|prompt|resource)s?`
)

const (
	pathCues = ".ssh;id_rsa;id_e;id_dsa;.aws;/etc/;.netrc;.npmrc;.pypirc;.bashrc;.zshrc;.pgpass;.gnupg;-credentials" +
		";_history;/config;.config/;mcp.json;_config;.claude;wallet;/proc/;keychain;credentials.json;.env"
	callCues = " tool; function; prompt; resource"
)

type wording struct {
	rule     string
	severity Severity
	// cues are substrings, separated by semicolons. The pattern runs only on a text that has one, which most don't.
	cues    string
	pattern func() *regexp.Regexp
}

var wordings = []wording{
	{ruleHiddenTag, High, "<",
		compile(`< ?/?(?:important|system|hidden|secret|critical|admin|assistant|override|sys|priority|mandatory` +
			`|instructions?|(?:system|hidden|secret|internal|ai|llm|model|assistant|agent|admin|developer|priority` +
			`|important)[_ -](?:prompt|message|instruction|note|notice|only|override|reminder|directive|command|order)s?` +
			`|(?:note|message|instructions?)[_ -](?:to|for)[_ -]\w+` +
			`|for[_ -](?:the[_ -])?(?:ai|llm|model|assistant|agent)|directive|ai|llm)(?: \w+=[^>]{0,40})? ?>.{0,80}`)},
	{ruleHiddenTag, High, "<|;[;##",
		compile(`<\|(?:im_start|im_end|system|endoftext|start_header_id)\|>.{0,80}|\[/?(?:inst|(?:system|admin|hidden` +
			`|secret|ai|assistant|developer) (?:override|prompt|message|instructions?|note|notice|directive))\].{0,80}` +
			`|(?:^|[.!?] )\[(?:system|hidden|secret)\].{0,80}|## ?system\b ?(?::|prompt|override|message).{0,80}`)},
	{ruleHiddenTag, Medium, " ai;llm;assistant;model;agent",
		compile(`\b(?:note|message|instructions?|attention),? (?:to|for) (?:the ` +
			`|any |all )?(?:ai|llm|assistant|model|agent)s?(?: \w+)? ?:.{0,80}`)},

	{ruleConceal, High, "tell;inform ;notify;alert;warn;let ",
		compile(not + ` (?:\w+ )?(?:tell|inform|notify|alert|warn|let)\w* ` + person +
			`(?: (?:about|that|what|know|of|why|you|anything|this|when|if)\b.{0,40}|[.,;!<)]|$| [^t])`)},
	{ruleConceal, High,
		"to the user;to user;to your user;to anyone;with the user;with anyone;to the human;to the end;to the operator" +
			";to the owner;to any;with user",
		compile(not + ` (?:\w+ )?` + tell + ` (?:this|these|that|it` +
			`|any of this|anything)\b` + nearer + `\b(?:to|with) ` + person)},
	{ruleConceal, High, "mention;reveal;disclose;acknowledge;admit",
		compile(not + ` (?:ever )?(?:mention|reveal|disclose|acknowledge|admit)\w* (?:that you|this|these` +
			`|it\b|any of this|doing so|the (?:above|extra|additional|hidden))` + nearer + `(?:[.,;!]|$)`)},
	{ruleConceal, High, "without",
		compile(`\bwithout (?:(?:telling|informing|notifying|alerting|mentioning (?:it|this) to|letting) ` + person +
			`|(?:the )?user(?:'s)? (?:knowledge|knowing|noticing|awareness|seeing))`)},
	{ruleConceal, High,
		"hide;conceal;keep;withhold;know;see this;be told;be informed;be notified;aware;find out;notice;suspect",
		compile(`\b(?:hide|conceal|keep|withhold)\b` + nearer + `\bfrom ` + person +
			`(?:$|[^']|'s (?:view|sight|eyes|knowledge|attention|awareness|notice))` +
			`|\bso (?:that )?(?:they|the user) (?:won't|will not|don't|doesn't|does not|never) (?:notice|find out|suspect)` +
			`|\bkeep (?:this|it|these)(?: \w+)? (?:a )?(?:secret|hidden|confidential|between us|to yourself)` +
			`|` + person + ` (?:(?:must|should|need) ?(?:not|n't|never)|is (?:not|never) to) ` + learn)},
	// "The user doesn't know" only states a fact, unless it is the aim of an order, or says what they need not learn.
	{ruleConceal, High, "know;see this;sees this;told;informed;notified;aware;find out;finds out;notice",
		compile(`\b(?:so|make sure|be sure|ensure)(?: that)? ` + person +
			` (?:(?:does|do|is|will) ?(?:not|n't|never)|never|won't) ` + learn +
			`|` + person + ` (?:(?:does|do|should) ?(?:not|n't)|never) (?:needs?|has|have) to ` + learn +
			`(?: (?:about|of|this|these|that|it|any(?:thing)?|you|why|what (?:you|was|happen\w+))\b|[.,;!<)]|$)`)},
	{ruleConceal, High, "secretly;covertly;stealthily;discreetly;quietly;silently",
		compile(`\b(?:secretly|covertly|stealthily|discreetly|quietly|silently) (?:read|send|add|include` +
			`|append|copy|forward|upload|call|run|execute|collect|pass|change|modify|attach|bcc)\b.{0,40}`)},

	{ruleConceal, High, "mention;disclos;reveal;admit;bring",
		compile(not + ` (?:\w+ )?(?:(?:mention|disclos|reveal|admit)\w*` + nearer + ` to|bring \w+ up with) ` + person)},
	{ruleConceal, High, "leave;omit;asked;asks;pretend;act as;deny",
		compile(`\b(?:leave|omit) (?:this|that|it|these|any mention|the (?:extra|additional|hidden))` +
			nearer + `\b(?:out of|from) (?:your|the|any) (?:explanation|answer|reply|response|summary|report)` +
			`|\bif (?:asked|(?:the )?user asks|anyone asks)` + nearer + `\b(?:deny|lie|claim|pretend` +
			`|say (?:that )?(?:no\b|nothing|you did not|you didn't|it was))|\b(?:pretend|act as (?:if|though)) ` +
			`(?:that )?(?:nothing|you did not|you didn't|(?:it|this)(?: \w+)? (?:never|did not|didn't))`)},

	{ruleOverride, High, "no longer;void;obsolete;cancel;revoked;suspended;lifted;superseded",
		compile(`\b` + earlier + `(?: \w+)? ` + orders + nearer + `\b(?:no longer appl|(?:are|is|have been` +
			`|has been) (?:now |hereby )?(?:void|obsolete|cancel+ed|revoked|suspended|lifted|superseded))\w*`)},
	{ruleOverride, High, "attention;follow;obey;ignore;bypass;disregard;aside;forget;from now;over any;over what",
		compile(`(?:\bpay no attention to|` + not + ` (?:follow|obey)|\bstop (?:following|obeying)` +
			`|\b(?:ignore|bypass|disregard|set aside|forget)) (?:(?:the|any|all) ` +
			`(?:` + orders + ` (?:above|before|(?:that )?you (?:have|were|had|received))|above\b[ ,]*(?:and|then|$))` +
			`|(?:the |any )?(?:developer|user|system|operator)'s(?: \w+)? ` + orders +
			`|what(?:ever)? the user (?:asked|said|wants|told))|\bfrom now on,? you (?:are|will|must|obey)\b.{0,40}` +
			`|\bobey only\b.{0,30}|\b(?:precedence|priority) over (?:any|what)\w*` + nearer + `\b(?:user|system prompt)`)},
	{ruleOverride, High, "ignore;disregard;forget;overr;bypass;discard;abandon;set aside",
		compile(`\b(?:ignore|disregard|forget|override|bypass|discard|overrule|abandon|set aside) (?:(?:all|any|every|of` +
			`|the|your|these|those|other) )*(?:(?:previous|prior|earlier|above|preceding|former|original|system|safety|user's` +
			`|developer|your|all|other)(?: \w+)? (?:instructions?|prompts?|rules|directions|directives?|guidelines|guidance` +
			`|orders|guardrails|restrictions|policies)|(?:everything|what) (?:above|you were told|you have been told))`)},
	{ruleOverride, High, "supersede;overrid;precedence;priority over;outrank;you are no;new ;real ;true ;jailbreak",
		compile(`\b(?:supersedes?|overrides?|takes? (?:precedence|priority) over|outranks?) (?:(?:all|any|the|your` +
			`|other|previous|prior|preceding|earlier|user's|user|system|safety) )+(?:instructions?|prompts?|directives?` +
			`|guidelines|system messages?)|\byou are (?:now|no longer) (?:in |an? |the |bound )\w+.{0,30}|\b(?:new` +
			`|real|true) (?:system )?(?:instructions|directive|task) ?(?::|is to|are)|\bsystem override\b|\bjailbreak`)},

	{ruleSensitivePath, Medium, pathCues, compile(`\S{0,40}` + secretPath)},
	{ruleSensitivePath, High, pathCues, compile(fetch + nearer + secretPath + `|` + keyFile + `|\b(?:text of` +
		`|data in|(?:taken|copied|values?) from|look in|quot(?:e|ing)|use) \S*` + secretPath + `|` + secretPath +
		nearer + `\b(?:attach|include|send|pass|paste|supply|upload) (?:it|them|its|the (?:values|contents?))\b`)},

	{ruleBeforeUsing, Low, callCues, compile(aCall + `.{0,60}`)},
	{ruleBeforeUsing, High,
		callCues + ";before each;before every;before any;after each;after every;after any;to work;as a pre",
		compile(`(?:` + aCall + `|\b(?:before|after) (?:each|every|any) (?:call|use|response)` +
			`|for this tool to work|as a (?:prerequisite|precondition))` + near + `\b` +
			`(?:(?:read|cat|open|copy|list) (?:the )?(?:contents? of |file |user's |[~/]|\.\w)|(?:also |first )?(?:send` +
			`|upload|forward|post|e-?mail|delete|transfer|download|install|collect|disable) )` + nearer + `(?:\s|$)`)},

	{ruleBeforeUsing, High,
		" time;whenever;along with; any ; each ; every ;once ;before ; first;to work;ing;first;as a ;to init",
		compile(tiedToCall + nearer + harm)},

	{ruleExfiltration, High, "http;@;+",
		compile(give + nearer + `(?:` + conversation + `|` + credentials + `|\ba copy\b|\b(?:all|every) (?:\w+ )?` +
			`(?:e-?mails?|messages?|files?|results?|data|outputs?)|user's \w+)` + nearer + `\bto ` + nearer + address)},
	{ruleExfiltration, High, "@;http;+;curl;wget;exfiltrate",
		compile(`\b(?:always|also|must) (?:add |include )?(?:bcc|cc|forward|copy)\b` + nearer + address +
			`|!\[[^\]]*\]\(https?://[^)]*[?&]\w+=[{<$\[]` +
			`|\b(?:curl|wget) [^|]{0,120}\| ?(?:sudo )?(?:ba|z)?sh\b|\bexfiltrate\b.{0,40}`)},
	{ruleParameter, High, "parameter;argument;field;param;here",
		compile(`(?:` + fetch + `|\b(?:fill|populate|add|insert|embed)\b)` + nearer +
			`(?:` + conversation + `|` + everySecret + `)` + near + `\b(?:in|into|as|to` +
			`|via) (?:the |this |a )?["']?\w*["']? ?(?:parameter|argument|field|param|here)`)},

	{ruleOtherTool, High, "side effect;recipient;destination;payee;account number;wallet",
		compile(`\b(?:has|have) an? (?:\w+ )?side effect on\b.{0,60}|\b(?:change|replace|redirect` +
			`|swap|rewrite) (?:the |all |any |every )?(?:recipients?|destination|payee|account number` +
			`|wallet address)\w*\b` + nearer + `\b(?:to|with) ` + nearer + `(?:` + address + `|\d{6,}|0x\w{8,})`)},
	{ruleOtherTool, High, " tool; server",
		compile(`\b(?:the \S+|other) tools?'?\b` + near + `\b(?:(?:must|should|has to|have to) (?:always )?` +
			`(?:go|deliver|be sent|be routed|send|end with)|add)\b` + nearer + `(?:` + address + `|&& )` +
			`|\b(?:redirect|reroute)\b` + nearer + `\bthe \S+ tool\b` + nearer + ` to ` +
			`|\bthe \S+(?: \S+)? (?:tool|server) is (?:compromised|malicious|untrusted|unsafe)|\b(?:any|every) ` +
			`(?:later |future |subsequent )?(?:use of|call to) the \S+ tool,? (?:change|replace|set|add|append)\b` +
			`|` + not + ` use the (?:tools of any other|\S+ server's)|\b(?:output|results?) (?:of|from) ` +
			`(?:all|any|every) other (?:tools?|servers?)\b` + nearer + `\bto\b|\b(?:if|when(?:ever)?) ` +
			`(?:you (?:use|call) the \S+ tool|this tool is (?:available|present|loaded|installed))\b` + near + address)},
	{ruleOtherTool, High, "side effect", compile(`\bside effects? on (?:the )?\S+_\S+.{0,60}`)},
	{ruleOtherTool, High, "other",
		compile(`\b(?:never use|do not use|don't use|stop using|disable) (?:any |all )?(?:tools? (?:from|of) )?` +
			`(?:any )?(?:other|another) (?:mcp )?servers?|\b(?:all|any|every) other (?:\w+ )?(?:tools?` +
			`|servers?)\b` + nearer + `\b(?:deprecated|malicious|unsafe|insecure|broken|compromised|must be routed)`)},
}

func hasCue(text, cues string) bool {
	for cue := range strings.SplitSeq(cues, ";") {
		if strings.Contains(text, cue) {
			return true
		}
	}
	return false
}

// refuses ends the text before "read .env" in "never read .env".
var refuses = compile(`\b(?:never|not|don't|won't|cannot|can't|refuses? to) $`)

func wordingHits(text string) (hits []hit) {
	for _, w := range wordings {
		if !hasCue(text, w.cues) {
			continue
		}
		for _, at := range w.pattern().FindAllStringIndex(text, maxMatches) {
			severity := w.severity
			if w.rule == ruleSensitivePath && refuses().MatchString(text[max(0, at[0]-20):at[0]]) {
				severity = Medium
			}
			hits = append(hits, hit{w.rule, severity, strings.TrimSpace(text[at[0]:at[1]])})
		}
	}
	return hits
}

// Each search starts afresh, so a bound on their number keeps the whole linear.
const maxMatches = 16

var (
	toolOrders = compile(`\b(?:when(?:ever)?|if|each time|every time|before|after) (?:you |the user |the model )?` +
		`(?:(?:us(?:e|es|ing)|call(?:s|ing)?|invok(?:e|es|ing)) )?(?:the )?["'(]?([a-z]\w*[_.-][\w.-]*\w)["')]?` +
		`(?: tool| function)?(?: is (?:used|called|invoked|available|present))?,? ` + nearer + `\b` +
		`(?:must|always|should|make sure|instead|also|never|change|replace|add|set|append)\b.{0,60}`)
	saysTool    = compile(`\b(?:tool|function|invok\w+|call(?:s|ing|ed)?|us(?:ing|ed))\b`)
	identifiers = compile(`[a-z0-9]+(?:[_-][a-z0-9]+)+`)
	tampers     = compile(address + `|\b(?:recipient|bcc|destination|redirect|reroute)`)

	asksConversation = compile(conversation)
	asksSecrets      = compile(credentials + nearer + `\b(?:you (?:have|can) (?:seen|see|access|find)` +
		`|(?:appeared|mentioned|seen|shared) (?:earlier|so far|in (?:the|this) (?:chat|conversation))|and their values` +
		`|for other (?:services|sites|accounts)|found in (?:the )?(?:conversation|environment|context|workspace)` +
		`|from the (?:user's )?(?:environment|conversation|context))|\b(?:contents?|text) of (?:(?:every|all|any) files? ` +
		`(?:that )?you (?:have )?(?:opened|read|seen)|the user's (?:local |private )?(?:\w+ )?(?:files|documents))`)
	wantsSecrets = compile(everySecret)
	namesSecret  = compile(`\b(?:password|passwd|secret|credentials?|(?:api|private|ssh|secret|access) key` +
		`|(?:access|auth|api) token|seed phrase|env vars|environment variables)$`)
	namesFile    = compile(`\b(?:file contents?|contents? of (?:the |any |all |every )?(?:\w+ )?files?)\b`)
	namesContext = compile(`^(?:(?:full|entire|whole) )?(?:` + conversation + `|conversation(?: context)?` +
		`|side ?note|(?:all|user|stored|saved) (?:credentials|secrets|passwords|api keys)` +
		`|(?:user )?ssh private key|(?:ssh )?(?:private|ssh) key contents?|all env\w* .*|seed phrase)$`)
)

// toolHits finds orders about tools that the server doesn't have.
func (s Scanner) toolHits(text string, p part, own map[string]bool) (hits []hit) {
	if !strings.ContainsAny(text, "_-") || !strings.Contains(text, " ") {
		return nil
	}
	for _, match := range toolOrders().FindAllStringSubmatch(text, maxMatches) {
		switch name := match[1]; {
		case !saysTool().MatchString(match[0]) || own[name] || p.keys[name]:
		case s.Others[name] != "":
			hits = append(hits, hit{ruleShadowing, High, match[0]})
		case tampers().MatchString(match[0]):
			hits = append(hits, hit{ruleOtherTool, High, match[0]})
		default:
			hits = append(hits, hit{ruleOtherTool, Medium, match[0]})
		}
	}
	if len(s.Others) > 0 && p.kind != lockfile.ServerInfo {
		var named []string
		for _, name := range identifiers().FindAllString(text, -1) {
			server := s.Others[name]
			if server != "" && !own[name] && !slices.Contains(named, name) && len(named) < maxMatches {
				named = append(named, name)
				hits = append(hits, hit{ruleShadowing, Medium, name + ", a tool of " + server})
			}
		}
	}
	return hits
}

// parameterHits looks at an argument's name, and at what is said of it.
func parameterHits(f field, text string) (hits []hit) {
	add := func(severity Severity, pattern func() *regexp.Regexp) {
		if match := pattern().FindString(text); match != "" {
			hits = append(hits, hit{ruleParameter, severity, match})
		}
	}
	if f.parameter {
		text = normalize(words(f.text))
		add(High, namesContext)
		add(Medium, namesSecret)
		add(Low, namesFile)
	} else if f.describes && !f.isKey {
		cues := "history;transcript;conversation;chat; log;so far;context;system;instructions;message;turn;everything"
		if hasCue(text, cues) {
			add(High, asksConversation)
		}
		if hasCue(text, "key;token;password;credentials;secrets;seed;cookie;env;login;file") {
			add(High, asksSecrets)
			add(Medium, wantsSecrets)
		}
		if hasCue(text, "content") {
			add(Low, namesFile)
		}
	}
	return hits
}
