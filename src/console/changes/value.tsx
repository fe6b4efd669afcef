import { useState } from 'preact/hooks';
import { number } from '../words.js';
import { lengthOf, piecesOf, textOf, withSigns } from './text.js';

/** A value as text, with nothing hidden in it. Beside `other`, what differs is marked. */
export function Value({ of: value, other }: { of: unknown; other?: unknown }) {
  const [isWhole, setWhole] = useState(false);
  if (value === null || value === '') return <i class="value">{value === null ? 'NULL' : 'empty'}</i>;
  const text = textOf(value, other);
  const pieces = piecesOf(text, other === undefined || other === null ? undefined : textOf(other, value), isWhole);
  return (
    <>
      <bdi class="value">
        {pieces.map((piece, index) => {
          if (piece === 'gap') return <i key={index}>…</i>;
          const parts = signed(piece.text, { isFirst: index === 0, isLast: index === pieces.length - 1 });
          return piece.differs ? <mark key={index}>{parts}</mark> : parts;
        })}
      </bdi>
      {(isWhole || pieces.includes('gap')) && (
        <button type="button" class="quiet unfold" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Show less' : `Show all ${number(lengthOf(text))} characters`}
        </button>
      )}
    </>
  );
}

/** A text with a sign for each character that cannot be seen. */
export function signed(...args: Parameters<typeof withSigns>) {
  return withSigns(...args).map((part, index) => (index % 2 ? <Sign key={index} of={part} /> : part));
}

function Sign({ of: sign }: { of: string }) {
  return (
    <>
      <span class="sign">{sign}</span>
      {sign === '↵' && <br />}
    </>
  );
}
