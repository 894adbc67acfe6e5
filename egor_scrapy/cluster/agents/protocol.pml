/* The agents' protocol, for the model checker spin. protocol.md says what is proved and what is left out,
 * and which function each step stands for.
 *
 * Three agents share a chain of pages: page 0 is the seed, and each page links to the next. Each page is a
 * site of its own. Sets of agents and of pages are bit masks.
 */

#ifndef PAGES
#define PAGES 3
#endif
#ifndef FIRST
#define FIRST 7 /* the agents that are at work when the model begins; the others join at any time */
#endif

/* How often each fault may happen. */
#ifndef CRASHES
#define CRASHES 0 /* an agent is killed, and comes back with its folder */
#endif
#ifndef WIPES
#define WIPES 0 /* Redis restarts empty */
#endif
#ifndef LOSSES
#define LOSSES 0 /* an agent never comes back */
#endif
#ifndef FREEZES
#define FREEZES 0 /* an agent is taken for lost, though it will go on */
#endif
#ifndef DELAYS
#define DELAYS 0 /* an answer of Redis never comes, a lease runs out, or a letter is sent again too soon */
#endif

#define ALL_AGENTS 7
#define ALL_PAGES ((1 << PAGES) - 1)
#define BIT(n) (1 << (n))
#define HAS(set, n) (((set) >> (n)) & 1)
#define IF(test, yes, no) ((test) -> (yes) : (no))
#define WHEN(test) if :: else :: (test) ->
#define EACH(n) for (n : 0 .. 2)

/* Page p goes to the first member among p, p + 1 and p + 2, modulo 3. */
#define UNLESS_IN(members, n, more) IF(HAS(members, (n) % 3), 0, BIT((n) % 3) | more)
#define OWNED(members, n) \
    IF(HAS(members, n), ALL_PAGES & (BIT(n) | UNLESS_IN(members, n + 2, UNLESS_IN(members, n + 1, 0))), 0)

#define NO_LEASE 0
#define LEASE 1
#define OLD_LEASE 2 /* given before the latest fence */

mtype = { NO_ANSWER, EARLY_RESEND, LAPSE, CRASH, STOP, WIPE }

typedef Peer { /* what an agent keeps about another */
    unsigned holds : 3;                    /* HELD_ELSEWHERE, by that one */
    unsigned links : 3; unsigned held : 3; /* the letter in flight to it */
    bit resend;                            /* its view or its process is not the one that the letter was for */
    bit has_letter; bit has_ack            /* the next Beat */
}

typedef Agent {
    unsigned view : 4; unsigned members : 3; unsigned rivals : 3; unsigned told : 3; /* the Share, on disk */
    unsigned known : 3; unsigned fetched : 3; unsigned elsewhere : 3; unsigned out : 3;
    unsigned known_on_disk : 3; unsigned fetched_on_disk : 3;
    bit is_handing_over; unsigned to_tell : 3;
    unsigned lease : 2;
    bit has_presence; bit is_restarted; bit is_member; bit is_idle;
    unsigned proposed : 3; unsigned replaces : 4; bit fences; bit ends; /* the next Beat's Proposal */
    Peer peer[3]
}

typedef Slot { /* in Redis, from one agent to another */
    unsigned links : 3; unsigned held : 3;
    bit is_awaited; /* the letter has the id of the one in flight */
    bit ack
}

typedef Redis {
    unsigned view : 4; unsigned previous : 4; unsigned members : 3; bit ended; /* view 0 is none */
    bit is_fenced;
    unsigned present : 3; unsigned handed_over : 3; unsigned idle : 3; /* the presences that name this view */
    Slot mail[9]
}

Agent agent[3];
Redis redis;
unsigned views : 4;   /* made so far */
unsigned stopped : 3; /* agents that are lost, or have seen the end */
unsigned silent : 3;  /* those of them that the others have missed for long enough */
bit was_left_out;     /* some view has lacked an agent that had been a member */
unsigned crashes : 2 = CRASHES;
unsigned wipes : 2 = WIPES;
unsigned losses : 2 = LOSSES;
unsigned freezes : 2 = FREEZES;
unsigned delays : 2 = DELAYS;

/* These live within one step, so they are no part of the state. */
hidden byte i, j, pages, twice, others, got_links[3], got_held[3], got_awaited, got_acks;
hidden byte follows, was_idle, has_changed, in_flight;
hidden byte one_owner, no_link_lost, no_early_end, fetched_once;

#define ME agent[me]
#define MAIL(from, to) redis.mail[3 * (from) + (to)]
#define OF_PEERS(n, field) (agent[n].peer[0].field | agent[n].peer[1].field | agent[n].peer[2].field)
#define DUE(n) (agent[n].known & ~(agent[n].fetched | agent[n].elsewhere | OF_PEERS(n, holds)))
#define MAY_FETCH(n) IF(agent[n].lease, OWNED(agent[n].members, n) & OWNED(agent[n].rivals, n), 0)
#define IS_SENDING(from, to) (agent[from].peer[to].links || agent[from].peer[to].held)
#define HAS_HANDED_OVER (ME.members && ME.told == ME.members)
#define IS_SETTLED (ME.members && ME.rivals == ME.members)

/* ---- The properties ---- */

inline check_owners() {
    pages = 0; twice = 0;
    EACH(i) {
        j = MAY_FETCH(i) | agent[i].out;
        twice = twice | (pages & j); pages = pages | j
    }
    one_owner = !twice;
    assert(one_owner)
}

inline check_end() {
    pages = 0; j = 0;
    EACH(i) { WHEN(HAS(redis.members, i)) pages = pages | agent[i].fetched_on_disk; j = j | DUE(i) fi }
    no_early_end = !(j & ~pages);
    assert(no_early_end);
    no_link_lost = (pages == ALL_PAGES);
    assert(no_link_lost)
}

inline check_overlap() {
    fetched_once = was_left_out || !(ME.out & (agent[0].fetched | agent[1].fetched | agent[2].fetched));
    assert(fetched_once)
}

ltl it_ends { <> (stopped == ALL_AGENTS) }

/* ---- Redis ---- */

inline withdraw(n) { agent[n].proposed = 0; agent[n].replaces = 0; agent[n].fences = 0; agent[n].ends = 0 }

/* No view's id is used twice, so presences, letters and proposals that name an old one can have no effect.
 * They are erased, which keeps the states few. */
inline forget_old_view() {
    redis.present = 0; redis.handed_over = 0; redis.idle = 0;
    for (i : 0 .. 8) { redis.mail[i].links = 0; redis.mail[i].held = 0; redis.mail[i].is_awaited = 0 }
    EACH(i) { WHEN(agent[i].replaces) withdraw(i) fi }
}

inline compare_and_set() {
    WHEN(ME.proposed && ME.replaces == redis.view)
        assert(views < 15);
        views++;
        redis.previous = IF(redis.view, redis.view, ME.view);
        redis.view = views; redis.members = ME.proposed; redis.ended = ME.ends;
        WHEN(ME.fences)
            redis.is_fenced = 1;
            EACH(i) { WHEN(agent[i].lease) agent[i].lease = OLD_LEASE fi }
        fi;
        EACH(i) { WHEN(agent[i].view && !HAS(redis.members, i)) was_left_out = 1 fi }
        WHEN(redis.ended) check_end() fi;
        forget_old_view()
    fi
}

#define IN_VIEW (ME.is_member && ME.view == redis.view)
#define PUT(set, test) set = (set & ~BIT(me)) | IF(test, BIT(me), 0)

inline exchange() {
    compare_and_set();
    got_awaited = 0; got_acks = 0;
    EACH(j) {
        got_links[j] = MAIL(j, me).links; got_held[j] = MAIL(j, me).held;
        got_awaited = got_awaited | MAIL(j, me).is_awaited << j; got_acks = got_acks | MAIL(j, me).ack << j;
        MAIL(j, me).links = 0; MAIL(j, me).held = 0; MAIL(j, me).is_awaited = 0; MAIL(j, me).ack = 0;
        WHEN(ME.peer[j].has_letter && IN_VIEW)
            MAIL(me, j).links = ME.peer[j].links; MAIL(me, j).held = ME.peer[j].held;
            MAIL(me, j).is_awaited = 1
        fi;
        WHEN(ME.peer[j].has_ack) MAIL(me, j).ack = 1 fi;
        WHEN(ME.has_presence && ME.is_restarted && IS_SENDING(j, me)) agent[j].peer[me].resend = 1 fi
    }
    WHEN(ME.has_presence)
        ME.is_restarted = 0;
        PUT(redis.present, IN_VIEW);
        PUT(redis.handed_over, IN_VIEW && HAS_HANDED_OVER);
        PUT(redis.idle, IN_VIEW && ME.is_idle)
    fi
}

/* ---- An agent's step ---- */

inline commit() { ME.known_on_disk = ME.known; ME.fetched_on_disk = ME.fetched }

/* The next letter has another id, so whatever is still under way for this one acknowledges nothing. */
inline end_flight(to) {
    ME.peer[to].links = 0; ME.peer[to].held = 0; ME.peer[to].resend = 0;
    MAIL(me, to).is_awaited = 0; agent[to].peer[me].has_ack = 0; MAIL(to, me).ack = 0;
    got_acks = got_acks & ~BIT(to)
}

inline clear_beat() {
    withdraw(me);
    EACH(j) { ME.peer[j].has_letter = 0; ME.peer[j].has_ack = 0 }
}

inline move() {
    pages = 0; /* those with another owner */
    EACH(j) { end_flight(j); pages = pages | (OWNED(ME.members, j) ^ OWNED(redis.members, j)) }
    ME.elsewhere = ME.elsewhere & ~pages;
    EACH(j) { ME.peer[j].holds = IF(HAS(redis.members, j), ME.peer[j].holds & ~pages, 0) }
    ME.lease = NO_LEASE; /* it was for the old members */
    ME.is_handing_over = 0; ME.to_tell = 0; has_changed = 1
}

inline take_up() {
    WHEN(ME.view != redis.view)
        follows = ME.view && redis.previous == ME.view;
        if
        :: follows && ME.members == redis.members -> EACH(j) { ME.peer[j].resend = IS_SENDING(me, j) }
        :: else -> move()
        fi;
        ME.rivals = IF(follows && ME.rivals, ME.rivals | redis.members, 0);
        ME.told = IF(follows && (ME.members == ME.told || ME.members == redis.members), ME.told, 0);
        ME.view = redis.view; ME.members = redis.members;
        commit()
    fi;
    ME.is_member = 1
}

inline read_mail() {
    EACH(j) {
        WHEN(HAS(got_acks, j)) ME.elsewhere = ME.elsewhere | (ME.peer[j].links & DUE(me)); end_flight(j) fi
    }
    EACH(j) {
        WHEN(got_links[j] | got_held[j])
            ME.known = ME.known | got_links[j] | got_held[j];
            ME.peer[j].holds = ME.peer[j].holds | (got_held[j] & ~(ME.out | ME.fetched | OF_PEERS(me, holds)));
            commit(); /* before the acknowledgement */
            ME.peer[j].has_ack = HAS(got_awaited, j); has_changed = 1
        fi
    }
}

inline hand_over() {
    WHEN(!HAS_HANDED_OVER)
        commit(); /* before another agent counts on these pages */
        WHEN(!ME.is_handing_over && !(ME.out & ~OWNED(ME.members, me)))
            ME.is_handing_over = 1;
            EACH(j) {
                WHEN(j != me)
                    ME.to_tell = ME.to_tell | (ME.fetched & OWNED(ME.members, j) & ~OWNED(ME.told, j))
                fi
            }
        fi;
        WHEN(ME.is_handing_over && !ME.to_tell && !OF_PEERS(me, held))
            ME.is_handing_over = 0; ME.told = ME.members
        fi
    fi
}

inline settle() {
    WHEN(!IS_SETTLED && !(others & ~redis.handed_over))
        ME.rivals = ME.members; commit(); has_changed = 1
    fi
}

/* The timer that sends a letter again is taken to run out once the letter or its acknowledgement is lost. */
#define IS_LOST(to) !(MAIL(me, to).is_awaited || agent[to].peer[me].has_ack || MAIL(to, me).ack)

inline write_mail() {
    EACH(j) {
        WHEN(HAS(others & redis.present, j))
            WHEN(!IS_SENDING(me, j))
                ME.peer[j].held = ME.to_tell & OWNED(ME.members, j);
                ME.to_tell = ME.to_tell & ~ME.peer[j].held;
                ME.peer[j].links = DUE(me) & ~ME.out & OWNED(ME.members, j);
                ME.peer[j].resend = IS_SENDING(me, j)
            fi;
            WHEN(IS_SENDING(me, j) && (ME.peer[j].resend || IS_LOST(j) || fault == EARLY_RESEND))
                ME.peer[j].has_letter = 1; ME.peer[j].resend = 0
            fi
        fi
    }
}

inline write_presence() {
    in_flight = OF_PEERS(me, links) | OF_PEERS(me, held);
    pages = DUE(me) & ~in_flight & (MAY_FETCH(me) | ~OWNED(ME.members, me)); /* the planner's work */
    ME.is_idle = !(pages || ME.out || has_changed);
    WHEN(ME.is_idle) commit() fi;
    ME.is_idle = ME.is_idle && ME.is_member && ME.lease && IS_SETTLED && HAS_HANDED_OVER && !in_flight;
    ME.has_presence = 1
}

inline enter() {
    ME.is_member = 0; ME.replaces = redis.view;
    if
    :: redis.view -> ME.proposed = redis.members | BIT(me)
    :: else -> ME.proposed = IF(ME.members, ME.members, BIT(me)); ME.fences = 1 /* Redis may have lost a view */
    fi
}

inline propose() {
    if
    :: was_idle && ME.is_idle && !(others & ~redis.idle) ->
        ME.proposed = ME.members; ME.replaces = ME.view; ME.ends = 1
    :: else ->
        WHEN(others & (silent | missed))
            ME.proposed = ME.members & ~(others & (silent | missed)); ME.replaces = ME.view;
            ME.fences = 1 /* one that is dropped may have a lease */
        fi
    fi
}

/* All that is not on disk goes. */
inline end_process() {
    clear_beat();
    EACH(j) { end_flight(j) }
    ME.known = ME.known_on_disk; ME.fetched = ME.fetched_on_disk; ME.out = 0;
    ME.is_handing_over = 0; ME.to_tell = 0; ME.lease = NO_LEASE;
    ME.has_presence = 0; ME.is_member = 0; ME.is_idle = 0
}

inline step() {
    clear_beat();
    was_idle = ME.is_idle && IN_VIEW; has_changed = 0; others = redis.members & ~BIT(me);
    if
    :: redis.ended -> fault = STOP
    :: !redis.ended && !HAS(redis.members, me) -> enter(); write_presence()
    :: else ->
        if
        :: !IN_VIEW -> take_up()
        :: else -> WHEN(!redis.is_fenced) has_changed = !ME.lease; ME.lease = LEASE fi
        fi;
        read_mail(); hand_over(); settle(); write_mail(); write_presence(); propose();
        check_owners()
    fi
}

/* ---- The processes ---- */

inline wipe() {
    redis.view = 0; redis.previous = 0; redis.members = 0; redis.ended = 0; redis.is_fenced = 0;
    for (i : 0 .. 8) { redis.mail[i].ack = 0 }
    forget_old_view()
}

inline end_lease(n) { agent[n].lease = NO_LEASE; agent[n].out = 0 }

/* Faults are choices of this process, so that fairness forces none of them. */
proctype Beats(byte me) {
    mtype fault;
    byte missed;
    bit is_exchanged, is_saved;
end:
    do
    :: atomic {
        !HAS(stopped, me) ->
        if
        :: is_exchanged = 1
        :: delays -> delays--;
            if
            :: is_exchanged = 1; fault = NO_ANSWER
            :: OF_PEERS(me, links) | OF_PEERS(me, held) -> is_exchanged = 1; fault = EARLY_RESEND
            :: ME.lease -> fault = LAPSE
            fi
        :: freezes && ME.is_member -> freezes--; is_exchanged = 1;
            if :: missed = BIT((me + 1) % 3) :: missed = BIT((me + 2) % 3) fi
        :: crashes -> crashes--; fault = CRASH;
            if :: is_exchanged = 1 :: skip fi; /* the Reading dies with it */
            if :: is_saved = 1 :: skip fi      /* a checkpoint came just before */
        :: losses -> losses--; fault = STOP
        :: wipes -> wipes--; fault = WIPE
        fi;
        d_step {
            WHEN(is_exchanged) exchange() fi;
            WHEN(!fault || fault == EARLY_RESEND) step() fi;
            WHEN(fault == LAPSE) end_lease(me) fi;
            WHEN(fault == WIPE) wipe() fi;
            WHEN(fault == CRASH)
                if :: is_saved -> commit() :: else -> ME.elsewhere = 0 fi;
                ME.is_restarted = 1
            fi;
            WHEN(fault == CRASH || fault == STOP) end_process() fi;
            WHEN(fault == STOP) stopped = stopped | BIT(me) fi;
            fault = 0; missed = 0; is_exchanged = 0; is_saved = 0
        }
    }
    od
}

#define LOWEST(set) ((set) & -(set))
#define READY(n) (DUE(n) & ~agent[n].out & MAY_FETCH(n))

inline hand_out() { ME.out = ME.out | LOWEST(READY(me)); check_overlap() }
inline report() {
    pages = LOWEST(ME.out);
    ME.out = ME.out & ~pages; ME.fetched = ME.fetched | pages; ME.known = ME.known | (pages << 1 & ALL_PAGES)
}
inline recall() { ME.out = ME.out & OWNED(ME.members, me) }
inline end_fence() {
    redis.is_fenced = 0;
    EACH(i) { WHEN(agent[i].lease != LEASE) end_lease(i) fi }
}
inline miss() { silent = stopped }

#define PLANNER(n) \
    :: d_step { READY(n) -> me = n; hand_out(); me = 0 } \
    :: d_step { agent[n].out -> me = n; report(); me = 0 } \
    :: d_step { agent[n].out & ~OWNED(agent[n].members, n) -> me = n; recall(); me = 0 }

/* The planners and the passing of time. */
init {
    byte me;
    d_step {
        views = (FIRST != 0); redis.view = views; redis.members = FIRST;
        EACH(me) {
            ME.known = 1; commit();
            WHEN(HAS(FIRST, me))
                ME.view = 1; ME.members = FIRST; ME.rivals = FIRST; ME.told = FIRST;
                ME.is_member = 1; ME.has_presence = 1; ME.lease = LEASE;
                redis.present = FIRST; redis.handed_over = FIRST
            fi
        }
        me = 0
    }
    atomic { run Beats(0); run Beats(1); run Beats(2) }
end:
    do
    PLANNER(0)
    PLANNER(1)
    PLANNER(2)
    :: d_step { redis.is_fenced -> end_fence(); skip }
    :: d_step { !redis.ended && (stopped & ~silent & redis.members) -> miss() }
    od
}
