import { plural } from '../words.js';
import type { Diff, Shown } from './diff.js';

const OP_TONES = { insert: 'good', update: 'read', delete: 'bad' };

export function ChangeView({ diff: { op, type, id, fields, fieldsLeftOut } }: { diff: Diff }) {
  return (
    <div class={`change op-${op}`}>
      <p>
        <span class={`op tone-${OP_TONES[op]}`}>{op}</span> <bdi>{type}</bdi> <bdi class="muted">{id}</bdi>
      </p>
      <dl>
        {fields.map(({ name, before, after }) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>
              {before && <del>{valueOf(before)}</del>}
              {before && after && (
                <span class="muted" role="img" aria-label="became">
                  {' → '}
                </span>
              )}
              {after && <ins>{valueOf(after)}</ins>}
            </dd>
          </div>
        ))}
      </dl>
      {fieldsLeftOut > 0 && <p class="muted small">and {plural(fieldsLeftOut, 'other column')}</p>}
    </div>
  );
}

function valueOf({ text, isMark }: Shown) {
  return isMark ? <i>{text}</i> : text;
}
