import type { ComponentChildren } from 'preact';
import type { Op } from '../../model/protocol.js';
import { useHere } from '../data/here.js';
import { useSome } from '../shell/more.js';
import { Name } from '../shell/name.js';
import { type Images, OP_LOOKS, columnsOf, fieldsOf } from './describe.js';
import { spellEdit } from './text.js';
import { Value, signed } from './value.js';

const FIELDS_AT_FIRST = 12;

interface Props {
  type: string;
  change: Images & { op: Op };
  children: ComponentChildren;
}

/** One row's change, under a heading. */
export function ChangeView({ type, change, children }: Props) {
  const { op } = change;
  const [fields, more] = useSome(fieldsOf(change, columnsOf(useHere().snapshot, type)), FIELDS_AT_FIRST);
  return (
    <div class={`change op-${op}`}>
      <p>
        <span class={`op tone-${OP_LOOKS[op].tone}`}>{op}</span> {children}
      </p>
      <dl>
        {fields.map(({ name, before, after }) => (
          <div key={name}>
            <dt>
              <Name of={name} />
            </dt>
            <dd>
              {op === 'update' ? <Edit {...{ before, after }} /> : <Value of={op === 'insert' ? after : before} />}
            </dd>
          </div>
        ))}
      </dl>
      {fields.length === 0 && <p class="muted">None of the columns that are still kept changed.</p>}
      {more}
    </div>
  );
}

function Edit({ before, after }: { before: unknown; after: unknown }) {
  const spelled = typeof before === 'string' && typeof after === 'string' && spellEdit(before, after);
  const side = (value: unknown, other: unknown) =>
    value === undefined ? <i class="value">no such column</i> : <Value of={value} other={other} />;
  return (
    <>
      <del>{side(before, after)}</del>
      <span class="muted" role="img" aria-label="became">
        {' → '}
      </span>
      <ins>{side(after, before)}</ins>
      {spelled && <span class="muted"> ({spelled})</span>}
    </>
  );
}

export function RowLink({ type, id, at }: { type: string; id: string; at?: string | undefined }) {
  return (
    <a href={useHere().linkTo({ view: 'rows', type, id, at })}>
      <RowName type={type} id={id} />
    </a>
  );
}

/** An id is a value too: two that differ by a space at the end must not read alike. */
export function RowName({ type, id }: { type: string; id: string }) {
  return (
    <span>
      <Name of={type} /> {id === '' ? <Value of="" /> : <bdi class="value">{signed(id)}</bdi>}
    </span>
  );
}
